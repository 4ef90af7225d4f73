"""The tables of arguments in docs/commands.md."""

import argparse

from gateway.cli import parser


def command_reference() -> str:
    top = parser()
    [commands] = [action for action in top._actions if isinstance(action, argparse._SubParsersAction)]
    return "".join(_section(each) for each in (top, *commands.choices.values()))


def _section(command: argparse.ArgumentParser) -> str:
    command.color = False
    usage = " ".join(command.format_usage().removeprefix("usage:").replace("[-h]", "").split())
    lines = ["", f"### {command.prog}", "", f"`{usage}`", "", command.description or ""]
    rows = [_row(action) for action in command._actions if action.help and action.dest != "help"]
    if rows:
        lines += ["", "| Argument | Meaning |", "|---|---|", *rows]
    return "\n".join(lines) + "\n"


def _row(action: argparse.Action) -> str:
    name = " ".join(filter(None, [*action.option_strings[-1:], str(action.metavar or "")]))
    meaning = (action.help or "") % vars(action)
    return f"| `{name}` | {meaning[0].upper()}{meaning[1:]} |"
