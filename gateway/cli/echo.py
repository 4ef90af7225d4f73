"""`gateway echo`, and the demo's model.

It answers with the prompt's best sentence for the question, so a reply proves what arrived.
"""

import argparse
import re
from collections.abc import Iterator

from aiohttp import web

from gateway import wire
from gateway.allocate.relevance.sentences import sentences
from gateway.allocate.relevance.terms import matches, rarities, terms
from gateway.apis import api_at
from gateway.apis.base.api import Api
from gateway.apis.base.echo import Reply
from gateway.config.budget import Budget
from gateway.config.loading import validated
from gateway.config.models import Server
from gateway.errors import BadRequest
from gateway.fitting.model_budget import model_budget
from gateway.prompt.hits import BlockHit, Hit
from gateway.prompt.turns import Turn
from gateway.proxy import server
from gateway.samples import SAMPLES
from gateway.tokens.counter import counter_for
from gateway.tokens.families import family_of
from gateway.wire import Json, amount

_TAG = re.compile(r"<[^<>\n]*>")
_NO_BUDGET = Budget()


def run(options: argparse.Namespace) -> None:
    server.run(_serve(validated({"server": {"listen": options.listen}}).server.listen))


async def _serve(address: str) -> None:
    stopped, runner = server.stop_signal(), web.AppRunner(create_echo_app())
    await runner.setup()
    try:
        await server.listen(runner, address, "listen")
        print(f"The echo model is at {server.url_of(runner)} until Ctrl-C.", flush=True)
        await stopped.wait()
    finally:
        await runner.cleanup()


def create_echo_app() -> web.Application:
    """It serves every API, and also hands out the samples, so that a curl line needs no file."""
    app = web.Application(client_max_size=Server().max_body_bytes, handler_args={"access_log": None})
    app.router.add_get("/samples/{name}", _sample)
    app.router.add_route("*", "/{path:.*}", _answer)
    return app


async def _answer(request: web.Request) -> web.StreamResponse:
    path = request.path.lower()
    if not (api := api_at(path)):
        raise web.HTTPNotFound
    if request.method != "POST":
        raise web.HTTPMethodNotAllowed(request.method, ["POST"])
    try:
        body = wire.read_request(await request.read())
        reply = _reply_to(body, api, api.model(body, path))
    except BadRequest as error:
        return _json(api.error(400, "invalid_request", str(error)), 400)
    if not api.echo.streams(body, path):
        return _json(api.echo.answer(reply))
    return web.Response(body=b"".join(api.echo.events(reply, body)), content_type=api.stream_type)


async def _sample(request: web.Request) -> web.Response:
    if sample := SAMPLES.get(request.match_info["name"]):
        return _json(sample.request)
    raise web.HTTPNotFound(text=f"The samples are {', '.join(SAMPLES)}.\n")


def _json(value: Json, status: int = 200) -> web.Response:
    # The newline keeps a shell's prompt off the end of curl's output.
    return web.Response(body=wire.write(value) + b"\n", status=status, content_type="application/json")


def _reply_to(body: Json, api: Api, model: str | None) -> Reply:
    budget = model_budget(_NO_BUDGET, family_of(model or ""))
    reading = api.read(body, budget.meter)
    counter = counter_for("o200k_base", 0)
    whole = _best_sentence([text for turn in reading.turns for text in _texts(turn)])
    cap = min(filter(None, [amount(body, *path) for path in api.cap.paths]), default=None)
    text = whole if cap is None else counter.beginning(whole, cap)
    return Reply(model, text, text != whole, budget.billed(reading.tokens), counter.count(text))


def _texts(turn: Turn) -> Iterator[str]:
    hits: list[Hit] = list(turn.hits)
    for result in turn.results:
        yield from result.texts()
        hits += result.hits()
    yield from (hit.passage() for hit in hits if isinstance(hit, BlockHit))  # the others lie in the texts
    yield from (prose.whole for prose in turn.prose)


def _best_sentence(texts: list[str]) -> str:
    said = [each.strip() for text in texts for each in sentences(_TAG.sub("\n", text)) if each.strip()]
    if not said:
        return "The prompt holds no text."
    question = next((sentence for sentence in reversed(said) if sentence.endswith(("?", "？"))), said[-1])
    others = [sentence for sentence in said if sentence != question]
    asked = terms(question)
    shared = [terms(sentence) & asked for sentence in others]
    scores = matches(shared, rarities(shared))
    return others[scores.index(max(scores))] if any(scores) else question
