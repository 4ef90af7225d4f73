import base64

import pytest

from gateway import wire
from tests.apis.prices import MODELS, PNG, PROSE, cost, count, result, say, tokens

PNG_URL = f"data:image/png;base64,{PNG}"
BLOB = base64.b64encode(bytes(range(256)) * 1200).decode()


PDF_SOURCE = {"type": "base64", "media_type": "application/pdf", "data": BLOB}


@pytest.mark.parametrize(
    ("api", "turn"),
    [
        ("chat", say("user", {"type": "image_url", "image_url": {"url": PNG_URL}})),
        ("chat", say("user", {"type": "image_url", "image_url": "https://example.com/pier.png"})),
        ("chat", say("user", {"type": "input_audio", "input_audio": {"data": BLOB, "format": "mp3"}})),
        ("chat", say("user", {"type": "file", "file": {"file_data": BLOB}})),
        ("chat", result([{"type": "resource", "resource": {"mimeType": "application/zip", "blob": BLOB}}])),
        ("responses", say("user", {"type": "input_image", "image_url": PNG_URL})),
        ("responses", say("user", {"type": "input_audio", "audio_url": f"data:audio/wav;base64,{BLOB}"})),
        ("responses", {"type": "computer_call_output", "output": {"type": "computer_screenshot", "file_id": "f"}}),
        ("responses", {"type": "image_generation_call", "result": PNG}),
        ("responses", {"type": "video_read_call_output", "output": {"frames": [{"image_url": PNG_URL}]}}),
        ("responses", {"type": "reasoning", "summary": [], "encrypted_content": BLOB[:4000]}),
        ("messages", say("user", {"type": "image", "source": {"type": "base64", "data": PNG}})),
        ("messages", say("user", {"type": "document", "source": PDF_SOURCE})),
        (
            "messages",
            say("assistant", {"type": "web_fetch_tool_result", "content": {"content": {"source": PDF_SOURCE}}}),
        ),
        ("messages", say("assistant", {"type": "redacted_thinking", "data": BLOB[:4000]})),
        ("messages", say("assistant", {"type": "thinking", "thinking": "", "signature": BLOB[:4000]})),
        ("messages", say("assistant", {"type": "code_execution_tool_result", "encrypted_stdout": BLOB[:4000]})),
    ],
)
def test_media_and_encrypted_text_cost_an_estimate(api, turn):
    assert 10 < cost(api, turn) < 1600
    assert not tokens(api, [turn]).exact


def test_a_schema_that_describes_a_file_is_no_file():
    schema = {"properties": {"mimeType": {"type": "string"}, "data": {"type": "string"}}}
    assert cost("responses", {"type": "mcp_list_tools", "tools": [{"name": "upload", "input_schema": schema}]}) < 100


@pytest.mark.parametrize("kind", ["hologram", "image", "tool_result"])
@pytest.mark.parametrize("api", MODELS)
def test_text_is_counted_at_the_deepest_nesting(api, kind):
    part = {"type": "text", "text": PROSE}
    for _ in range(wire.MAX_DEPTH - 5):
        part = {"type": kind, "content": part}
    assert cost(api, say("user", part)) >= count(PROSE)
