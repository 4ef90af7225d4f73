"""One conversation in the shape of each API."""

from tests.support.requests import request, say, step

MODELS = {"gemini": "gemini-2.0-flash"}  # of those that name it in the path
ROUTES = {"gemini": "/v1beta/models/gemini-2.0-flash:generateContent", "ollama": "/api/chat"}


def talk(api, system, history, question, results=()):
    """`history` alternates from a user's text. Each of `results` is a step of its own after the question."""
    spoken = [say(("user", "assistant")[n % 2], text) for n, text in enumerate([*history, question])]
    if api == "gemini":
        return {"systemInstruction": {"parts": [{"text": system}]}, "contents": _contents(spoken, results)}
    if api == "ollama":
        call = say("assistant", "") | {"tool_calls": [{"function": {"name": "read", "arguments": {}}}]}
        steps = [each for result in results for each in (call, say("tool", result) | {"tool_name": "read"})]
        return {"model": "llama3", "messages": [say("system", system), *spoken, *steps], "options": {}}
    messages = spoken + [message for n, result in enumerate(results) for message in step(api, n, result)]
    if api == "chat":
        return request(api, say("system", system), *messages)
    return request(api, *messages, **{"system" if api == "messages" else "instructions": system})


def _contents(spoken, results):
    turns = [("user" if each["role"] == "user" else "model", {"text": each["content"]}) for each in spoken]
    for result in results:
        turns.append(("model", {"functionCall": {"name": "read", "args": {}}}))
        turns.append(("user", {"functionResponse": {"name": "read", "response": {"output": result}}}))
    return [{"role": role, "parts": [part]} for role, part in turns]
