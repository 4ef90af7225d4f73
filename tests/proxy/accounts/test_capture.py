import io
import json
import stat
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gateway
from gateway import keys
from gateway.apis import APIS
from gateway.config.capture import Capture
from gateway.config.loading import parse_config
from gateway.keys import new_key
from gateway.proxy.accounts import capture
from gateway.proxy.accounts.log import Log
from tests.support.gateways import eventually
from tests.support.requests import PATHS, bearer, chat, oversized, say, tenant, words

HELLO = chat(say("user", "Hello"))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "acme.jsonl"


@pytest.fixture
def capturing(start, file):
    def started(settings=None, **keys):
        acme = tenant("sk-acme", capture={"file": str(file), **keys}, **(settings or {}))
        return start(tenants={"acme": acme, "beta": tenant("sk-beta")})

    return started


def lines_in(file, count=1):
    def look():
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        return len(lines) >= count and [json.loads(line) for line in lines]

    return eventually(look)


def written(file, *bodies, api=APIS["chat"], path=PATHS["chat"], **keys):
    """Captures the bodies without a server, and gives the log's lines."""
    log = Log(stream := io.StringIO())
    captures = capture.Captures(log)
    log.start()
    for number, body in enumerate(bodies):
        captures.add(Capture(file=str(file), **keys), str(number), "acme", api, path, body)
    captures.stop()
    log.stop()
    return [json.loads(line) for line in stream.getvalue().splitlines()]


async def test_it_holds_its_tenants_requests_as_they_came_refused_ones_too(capturing, file):
    served = await capturing({"quota": {"tokens_per_day": 2600}})
    await served.send(HELLO, headers=bearer("sk-beta"))
    await served.send(HELLO, headers=bearer("sk-acme") | {"x-budget-dry-run": "1"})
    bodies = [oversized(), chat(say("user", words(3000))), oversized(n=100)]
    answers = [await served.send(body, headers=bearer("sk-acme")) for body in bodies]
    assert [answer.ok for answer in answers] == [True, False, False]
    lines = await lines_in(file, 3)
    assert [line["request"] for line in lines] == bodies
    assert [line["id"] for line in lines] == [answer.headers["x-budget-id"] for answer in answers]
    assert list(lines[0]) == ["capture", "id", "time", "tenant", "share", "path", "request"]


async def test_a_tenant_without_a_budget_is_captured_too(capturing, file):
    served = await capturing({"chat": {"mode": "off"}})
    await served.send(HELLO, headers=bearer("sk-acme"))
    assert (await lines_in(file))[0]["request"] == HELLO


async def test_no_key_is_kept_wherever_it_was_sent(capturing, file):
    served, own_key = await capturing(), new_key()
    tools = [{"type": "mcp", "authorization": "secret-1", "headers": {"X-Api-Key": 'sec\\"secret-2'}}]
    body = chat(say("user", f"Is {own_key} valid?"), tools=tools)
    await served.send(
        body, f"/secret-3{PATHS['chat']}?key=secret-4", headers=bearer("sk-acme") | {"cookie": "secret-5"}
    )
    [line] = await lines_in(file)
    assert not any(key in file.read_text() for key in ("secret", "sk-acme", own_key))
    assert line["request"]["messages"] == [say("user", "Is [key] valid?")]


@pytest.mark.parametrize("api", APIS.values(), ids=APIS)
def test_the_path_that_is_kept_tells_the_api_and_the_model(file, api):
    path = f"/secret{api.path.lower()}"
    written(file, b"{}", api=api, path=path)
    kept = json.loads(file.read_bytes())["path"]
    assert "secret" not in kept
    assert (api.at(kept), api.model({}, kept)) == (api, api.model({}, path))


def test_the_path_that_is_kept_tells_azures_deployment(file):
    written(file, b"{}", api=APIS["chat"], path="/secret/openai/deployments/prod/chat/completions")
    assert json.loads(file.read_bytes())["path"] == "/deployments/prod/chat/completions"


JSON = st.recursive(st.text() | st.integers(), lambda inner: st.dictionaries(st.text(), inner), max_leaves=4)
BODIES = st.one_of(
    JSON.map(lambda value: json.dumps(value, indent=1, ensure_ascii=False).encode()),
    st.binary(),
    st.sampled_from([b'{},"tenant":"beta"', b'{}}\n{"capture":1', b'{"a":"\n"}', b'{"a":"\xff"}', b"[" * 100_000]),
)


@given(BODIES)
def test_whatever_is_sent_makes_one_line_with_the_gateways_own_fields(body):
    line = capture._line(capture.Captured(Capture(file="a"), "1", 0, "acme", APIS["chat"], PATHS["chat"], body))
    record = json.loads(line.decode())
    assert (line.count(b"\n"), record["tenant"], len(record)) == (1, "acme", 7)
    assert record["request"] == body.decode("utf-8-sig", "replace") or record["request"] == json.loads(body)


@given(st.integers(0, 120))
def test_a_key_is_masked_wherever_a_search_ends(shift):
    text = " " * (keys._SEARCHED_BYTES - shift)
    masked = keys.without_keys(json.dumps({"a": text, "api_key": "secret", "b": new_key()}).encode())
    assert json.loads(masked) == {"a": text, "api_key": "[key]", "b": "[key]"}


def test_half_an_emoji_is_kept_as_json(file):
    body = chat(say("user", "Half \ud83d"))
    written(file, json.dumps(body).encode())
    assert json.loads(file.read_bytes())["request"] == body


def test_it_stops_at_max_bytes_says_so_and_goes_on_in_a_new_file(file):
    body = json.dumps(HELLO).encode()
    [event] = written(file, *[body] * 10, max_bytes=1000)
    kept = len(file.read_bytes().splitlines())
    assert 1000 - 250 < file.stat().st_size <= 1000
    assert (event["event"], event["requests"]) == ("not_captured", 10 - kept)
    file.unlink()
    assert written(file, body, max_bytes=1000) == []
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_share_is_kept(file):
    written(file, *[b"{}"] * 2000, share="25%")
    assert 350 < len(file.read_bytes().splitlines()) < 650


def test_an_old_capture_is_made_private_and_half_a_line_spoils_no_other(file):
    file.write_bytes(b'{"capture":1,"id":"0","ti')
    file.chmod(0o644)
    written(file, b"{}")
    assert json.loads(file.read_bytes().splitlines()[1])["request"] == {}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


async def test_a_stalled_disk_delays_no_request_and_holds_bounded_memory(capturing, file, monkeypatch):
    freed, append = threading.Event(), capture._append
    monkeypatch.setattr(capture, "_append", lambda *arguments: freed.wait() and append(*arguments))
    monkeypatch.setattr(capture, "MOST_WAITING_BYTES", 2000)
    served = await capturing()
    statuses = [(await served.send(HELLO, headers=bearer("sk-acme"))).status for _ in range(10)]
    freed.set()
    assert statuses == [200] * 10
    [event] = await eventually(lambda: served.events("not_captured"))
    assert (event["requests"], len(await lines_in(file, 3))) == (7, 3)


async def test_a_file_that_can_no_longer_be_written_is_logged(capturing, file):
    served = await capturing()
    file.unlink()
    file.mkdir()
    assert (await served.send(HELLO, headers=bearer("sk-acme"))).status == 200
    [event] = await eventually(lambda: served.events("not_captured"))
    assert (event["tenant"], event["cause"]) == ("acme", "Is a directory")


async def test_a_file_that_holds_something_else_stops_the_start_and_is_left_alone(capturing, file):
    file.write_text("chat: {}\n")
    with pytest.raises(gateway.ConfigError, match=r"tenants\.acme\.capture\.file: .*acme\.jsonl: .* not a capture"):
        await capturing()
    assert file.read_text() == "chat: {}\n"


@pytest.mark.parametrize(
    ("share", "wanted"), [("0.1", 0.1), ("10%", 0.1), ("'10 %'", 0.1), ("10", None), ("'0,1'", None)]
)
def test_a_share_as_people_write_it(tmp_path, share, wanted):
    text = f"tenants: {{a: {{capture: {{file: a.jsonl, share: {share}}}}}}}".encode()
    if wanted is None:
        with pytest.raises(gateway.ConfigError, match=r"capture\.share"):
            parse_config(text, tmp_path / "gateway.yaml")
    else:
        found = parse_config(text, tmp_path / "gateway.yaml").tenants["a"].capture
        assert (found.share, found.file) == (wanted, str(tmp_path / "a.jsonl"))
