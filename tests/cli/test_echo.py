import anthropic
import openai
import pytest

from gateway.cli.echo import create_echo_app
from tests.support.requests import say

ANSWER = "The spare key lies under the blue flowerpot."
MESSAGES = [say("user", f"Cats sleep a lot. {ANSWER} Where is the spare key?")]


async def through_chat(url, cap, stream):
    async with openai.AsyncOpenAI(base_url=url + "/v1", api_key="none") as client:
        asked = {"model": "gpt-4o", "messages": MESSAGES, "max_tokens": cap}
        if stream:
            options = {"stream": True, "stream_options": {"include_usage": True}}
            *chunks, last = [chunk async for chunk in await client.chat.completions.create(**asked, **options)]
            text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            return text, chunks[-1].choices[0].finish_reason == "length", last.usage.completion_tokens
        reply = await client.chat.completions.create(**asked)
        [choice] = reply.choices
        return choice.message.content, choice.finish_reason == "length", reply.usage.completion_tokens


async def through_responses(url, cap, stream):
    async with openai.AsyncOpenAI(base_url=url + "/v1", api_key="none") as client:
        asked = {"model": "gpt-4o", "input": MESSAGES, "max_output_tokens": cap}
        if stream:
            async with client.responses.stream(**asked) as streamed:
                events = [event async for event in streamed]
            text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
            reply = events[-1].response
        else:
            reply = await client.responses.create(**asked)
            text = reply.output_text
        return text, reply.status == "incomplete", reply.usage.output_tokens


async def through_messages(url, cap, stream):
    async with anthropic.AsyncAnthropic(base_url=url, api_key="none") as client:
        asked = {"model": "claude-echo", "messages": MESSAGES, "max_tokens": cap}
        if stream:
            async with client.messages.stream(**asked) as streamed:
                reply = await streamed.get_final_message()
        else:
            reply = await client.messages.create(**asked)
        return reply.content[0].text, reply.stop_reason == "max_tokens", reply.usage.output_tokens


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [through_chat, through_responses, through_messages])
async def test_the_sdks_read_the_echo_model_and_it_obeys_the_cap(aiohttp_server, ask, stream):
    url = f"http://127.0.0.1:{(await aiohttp_server(create_echo_app())).port}"
    assert await ask(url, 100, stream) == (ANSWER, False, 10)
    assert await ask(url, 3, stream) == ("The spare key", True, 3)
