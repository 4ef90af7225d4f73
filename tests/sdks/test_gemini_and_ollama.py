"""Google's and Ollama's own packages, and Anthropic's for Vertex, against a provider on loopback."""

import json
import re

import anthropic
import ollama
import pytest
from google import genai
from google.genai import types

from gateway.cli.echo import create_echo_app
from tests.support.native import SIGNATURE
from tests.support.native_judges import Bill, faults, texts_of, turns_of
from tests.support.provider import PAGES, TASK, WINDOW, read
from tests.support.replies import FINAL
from tests.support.requests import say, tenant, words
from tests.support.upstream import answer, stream

GEMINI, LLAMA = "gemini-3-pro", "llama3.2"
BUDGET = {"input_max_tokens": WINDOW + 500, "response_max_tokens": 500, "overflow_recovery": False}
each_way = pytest.mark.parametrize("streaming", [False, True], ids=["plain", "streaming"])


async def provider(request):
    """Asks for the page after the newest result, so a loop ends only if that result always arrives."""
    if request.path == "/api/ps":
        return await answer({"models": []})(request)
    body, is_gemini = _with_every_content(await request.json()), request.path != "/api/chat"
    refusals = faults(body)
    if Bill(GEMINI if is_gemini else LLAMA, {}).of(body) > WINDOW:
        refusals.add("the prompt is over the window")
    if texts_of(turns_of(body)[0]) != [TASK]:
        refusals.add("the task is lost")
    if said := "; ".join(refusals):
        return await answer({"error": {"code": 400, "message": said} if is_gemini else said}, 400)(request)
    page = 1 + int([0, *re.findall(r"Page (\d+):", json.dumps(turns_of(body)[-1]))][-1])
    return await (_gemini_reply(page, request.path) if is_gemini else _ollama_reply(page, body))(request)


def _with_every_content(body):
    """Ollama's package leaves an empty one out."""
    for message in body.get("messages", ()):
        message.setdefault("content", "")
    return body


def _gemini_reply(page, path):
    call = {"functionCall": {"name": "read", "args": {"page": page}}, "thoughtSignature": SIGNATURE}
    content = {"role": "model", "parts": [call if page <= PAGES else {"text": FINAL}]}
    usage = {"promptTokenCount": 2000, "candidatesTokenCount": 4, "thoughtsTokenCount": 6}
    reply = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
    return stream(f"data: {json.dumps(reply)}\r\n\r\n".encode()) if ":stream" in path else answer(reply)


def _ollama_reply(page, body):
    call = {"tool_calls": [{"function": {"name": "read", "arguments": {"page": page}}}]}
    message = say("assistant", "") | call if page <= PAGES else say("assistant", FINAL)
    end = {"model": LLAMA, "done": True, "done_reason": "stop", "prompt_eval_count": 2000, "eval_count": 10}
    if not body["stream"]:
        return answer(end | {"message": message})
    lines = {"model": LLAMA, "done": False, "message": message}, end | {"message": say("assistant", "")}
    return stream(
        *[f"{json.dumps(line)}\n".encode() for line in lines], headers={"content-type": "application/x-ndjson"}
    )


async def gemini_loop(url, streaming=False, key="any", task=TASK):
    """The package runs the tool, and keeps the conversation."""
    options = {"base_url": url, "retry_options": {"attempts": 1}}
    async with genai.Client(vertexai=False, api_key=key, http_options=options).aio as client:
        chat = client.chats.create(model=GEMINI, config=types.GenerateContentConfig(tools=[read]))
        if not streaming:
            return (await chat.send_message(task)).text
        chunks = [chunk async for chunk in await chat.send_message_stream(task)]
        return "".join(part.text or "" for chunk in chunks for part in chunk.parts)


async def ollama_loop(url, streaming=False, key="any", task=TASK):
    messages = [say("user", task)]
    async with ollama.AsyncClient(url, headers={"authorization": f"Bearer {key}"}) as client:
        while True:
            reply = await client.chat(LLAMA, messages, tools=[read], stream=streaming)
            pieces = [chunk.message async for chunk in reply] if streaming else [reply.message]
            if not (message := pieces[0]).tool_calls:
                return "".join(piece.content for piece in pieces)
            messages += [message, say("tool", read(**message.tool_calls[0].function.arguments))]


each_loop = pytest.mark.parametrize(("api", "loop"), [("gemini", gemini_loop), ("ollama", ollama_loop)])
ERRORS = (genai.errors.ClientError, ollama.ResponseError)


@pytest.fixture(autouse=True)
def scripted(upstream):
    upstream.reply = provider


@each_loop
async def test_without_the_gateway_the_loop_overflows(api, loop, upstream):
    with pytest.raises(ERRORS, match="over the window"):
        await loop(upstream.url)


@each_way
@each_loop
async def test_through_the_gateway_the_loop_finishes(api, loop, streaming, start, upstream):
    served = await start(chat=BUDGET, tenants={"acme": tenant("gw-acme")})
    assert await loop(served.url, streaming, key="gw-acme") == FINAL
    assert await served.metric("gateway_requests_total", tenant="acme", api=api) == PAGES + 1
    assert await served.metric("gateway_requests_total", outcome="trimmed") >= PAGES - 3
    assert await served.metric("gateway_upstream_tokens_total", type="completion") == 10 * (PAGES + 1)
    assert not any("gw-acme" in f"{arrival.target} {arrival.headers}" for arrival in upstream.arrivals)


@each_way
@each_loop
async def test_the_gateways_errors_raise_what_the_providers_would(api, loop, streaming, start):
    served = await start(chat=BUDGET, server={"require_tenant": True}, tenants={"acme": tenant("right")})
    for key, status, cause in (("wrong", 401, "does not know this caller"), ("right", 400, "cannot be cut")):
        with pytest.raises(ERRORS) as raised:
            await loop(served.url, streaming, key, task=words(3000))
        error = raised.value
        code, message = (error.code, error.message) if api == "gemini" else (error.status_code, error.error)
        assert (code, cause in message, message.startswith("{")) == (status, True, False)


@each_way
async def test_each_package_reads_the_echo_model(streaming, start, aiohttp_server):
    echo = await aiohttp_server(create_echo_app())
    served, fact = await start(provider={"url": f"http://127.0.0.1:{echo.port}"}), "The key is under the mat."
    task = f"Cats sleep. {fact} Where is the key?"
    assert await gemini_loop(served.url, streaming, task=task) == fact
    assert await ollama_loop(served.url, streaming, task=task) == fact
    place = {"region": "global", "project_id": "demo", "base_url": f"{served.url}/v1"}
    async with anthropic.AsyncAnthropicVertex(access_token="any", max_retries=0, **place) as client:
        asked = {"model": "claude-sonnet-4-5@20250929", "max_tokens": 9000, "messages": [say("user", task)]}
        if streaming:
            async with client.messages.stream(**asked) as events:
                message = await events.get_final_message()
        else:
            message = await client.messages.create(**asked)
    assert (message.content[0].text, message.model) == (fact, asked["model"])
    assert await served.metric("gateway_requests_total", outcome="unchanged") == 3
