"""The command line. Each command is a module with `run(options)`, imported only when it is called."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
lazy from importlib.metadata import version

from gateway.errors import GatewayError


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, which takes longer than all other parsing."""

    def __call__(self, parser: argparse.ArgumentParser, *arguments: object, **keys: object) -> None:
        print(parser.prog, version("gateway"))
        parser.exit()


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="gateway", description="Holds every LLM request to a token budget.")
    top.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose.capitalize() + ".")

    serve = command("serve", "run the proxy")
    serve.add_argument("--config", metavar="FILE", help="reloaded when it changes; without one nothing is cut")
    serve.add_argument("--upstream", metavar="URL", help="the provider's base URL")
    demo = command("demo", "run the proxy in front of a built-in echo model, with sample traffic")
    demo.add_argument("--once", action="store_true", help="exit after the samples")
    for server in (serve, demo):
        server.add_argument("--listen", metavar="HOST:PORT", help="for applications (127.0.0.1:8080)")
        server.add_argument("--admin-listen", metavar="HOST:PORT", help="for metrics and health (127.0.0.1:8081)")
    echo = command("echo", "run the bare echo model, as an upstream for trials")
    echo.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:9080", help="its address (%(default)s)")

    explain = command("explain", "show what a budget does to one request")
    explain.add_argument("file", metavar="FILE", help="a request's body, or with --id a capture; - is standard input")
    explain.add_argument("--id", metavar="ID", help="the x-budget-id of a request in the capture")
    explain.add_argument("--diff", action="store_true", help="show the conversation, and mark the words that are lost")
    explain.add_argument("--full", action="store_true", help="as --diff, but fold no long text and no run of messages")
    replay = command("replay", "show what a budget does to a log of requests")
    replay.add_argument("files", metavar="LOG", nargs="+", help="a capture or another log; - is standard input")
    replay.add_argument("--suggest", action="store_true", help="print a budget that suits the log, as YAML")
    for trial in (explain, replay):
        trial.add_argument("--config", metavar="FILE", help="without one, requests are only counted")
        trial.add_argument(
            "--tenant",
            metavar="NAME",
            help="whose budget applies; by default a captured request's own tenant, else default",
        )
        trial.add_argument(
            "--model", metavar="NAME", help="the model to count and price for; by default, the request tells"
        )
        trial.add_argument(
            "--api",
            metavar="API",
            help="one of chat, responses, messages, gemini and ollama; by default, the request tells",
        )
        trial.add_argument("--json", action="store_true", help="print JSON")

    usage = command("usage", "print what each tenant has spent")
    usage.add_argument("--config", metavar="FILE", required=True, help="the config that the gateway serves")
    span = usage.add_mutually_exclusive_group()
    span.add_argument("--month", metavar="YYYY-MM", help="a UTC month; by default, this one")
    span.add_argument("--day", metavar="YYYY-MM-DD", help="a UTC day")
    usage.add_argument("--tenant", metavar="NAME", help="only this tenant")
    shape = usage.add_mutually_exclusive_group()
    shape.add_argument("--csv", action="store_true", help="print CSV")
    shape.add_argument("--json", action="store_true", help="print JSON")

    command("check", "validate a config and print each tenant's budget").add_argument(
        "file", metavar="FILE", help="the config"
    )
    command("key", "print a new tenant key and its hash")
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that has no Chinese
    try:
        status: int | None = importlib.import_module(f"gateway.cli.{options.command}").run(options)
        sys.stdout.flush()
    except GatewayError as error:
        print("\n".join(f"gateway: {printable(line)}" for line in str(error).split("\n")), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0


def printable(text: str, spared: str = "") -> str:
    """A user's text, with whatever would steer the terminal or be invisible escaped."""
    return "".join(each if each.isprintable() or each in spared else ascii(each)[1:-1] for each in text)
