import json
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.requests import chat, hit, oversized, say, tenant

JSON = {"content-type": "application/json"}
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


async def explain(gateway, body, overrides=None, headers=JSON, **query):
    query = {"tenant": "default", "overrides": json.dumps(overrides or {}), **query}
    data = body if isinstance(body, bytes) else json.dumps(body)
    async with gateway.http.post(gateway.admin_url + "/explain", params=query, data=data, headers=headers) as answer:
        return answer.status, await answer.json()


async def test_the_report_is_the_dry_runs_and_nothing_is_forwarded_or_logged(start):
    gateway = await start()
    _, report = await explain(gateway, oversized(), {"context_max_chunks": 1})
    assert report["settings"]["context_max_chunks"] == 1
    _, report = await explain(gateway, oversized())
    assert await gateway.metric("gateway_requests_total") == 0
    dry = await (await gateway.send(oversized(), headers={"x-budget-dry-run": "1"})).json()
    assert dry.items() <= (report | {"request": json.loads(report["request"])}).items()


async def test_the_limits_start_from_the_tenants_budget_for_the_model(start):
    gateway = await start(tenants={"acme": tenant("key", models={"gpt*": {"memory_max_tokens": 77}})})
    _, report = await explain(gateway, oversized(), {"context_max_chunks": None}, tenant="acme")
    assert {"memory_max_tokens": 77, "context_max_chunks": None}.items() <= report["settings"].items()


async def test_choosing_presets_keeps_the_tenants_own_rules(start):
    gateway = await start(chat={"layouts": ["dify", {"start": "BEGIN", "end": r"\nEND"}]})
    _, report = await explain(gateway, chat(say("user", "BEGIN\ntext\nEND\nWhy?")), {"layouts": ["cline"]})
    assert report["settings"]["layouts"] == ["cline"]
    assert [item["kind"] for item in report["items"]] == ["hit"]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"tokenizer": "tokenizer.json"}, "keys among"),
        ({"layouts": [{"start": "a+"}]}, "names of presets"),
        ({"layouts": {"start": "a+"}}, "names of presets"),
        ({"layouts": ["langchian"]}, "write langchain"),
        ({"context_max_tokens": -1}, "context_max_tokens"),
        ({"context_max_tokens": 1.5}, "whole number"),
        ({"input_max_tokens": 100}, "leaves no room"),
        ([1], "JSON object"),
    ],
)
async def test_only_limits_modes_and_presets_can_be_moved(start, overrides, cause):
    status, answer = await explain(await start(), oversized(), overrides)
    assert status == 400
    assert cause in answer["error"]


async def test_a_bad_call_is_refused(start):
    gateway, small = await start(server={"max_body_bytes": 1000}), chat(say("user", "Hello"))
    assert (await explain(gateway, oversized()))[0] == 413
    assert (await explain(gateway, small, headers={"content-type": "text/plain"}))[0] == 415
    assert (await explain(gateway, small, tenant="absent"))[0] == 400
    assert (await explain(gateway, small, api="absent"))[0] == 400
    assert (await explain(gateway, b""))[0] == 400


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
async def test_the_page_in_a_browser(start):
    gateway = await start(tenants={"<b>acme": tenant("key", chat={"context_max_chunks": 1})})
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.launch(executable_path=CHROMIUM)).new_page()
        complaints, urls = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: urls.append(request.url))
        response = await page.goto(gateway.admin_url)
        assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
        for part in (_limits_move, _tenants_and_samples_change, _pasted_text_stays_as_it_is):
            await part(page)
        assert complaints == []
        await _mistakes_are_told(page)
        assert all(url.startswith(gateway.admin_url) for url in urls)


def row(page, name):
    return page.locator("#items tr", has_text=name)


async def _limits_move(page):
    await expect(row(page, "Little Orn")).to_contain_text("context_max_tokens")
    await expect(page.locator("#context_max_chunks")).to_have_value("4")
    await page.get_by_label("context_max_chunks slider").fill("2")
    await expect(row(page, "Little Orn")).to_contain_text("dropped")
    await expect(page.locator("#context_max_chunks")).to_have_value("2")
    for key in ("context_max_chunks", "context_max_tokens", "input_max_tokens", "history_window_turns"):
        await page.fill(f"#{key}", "")
    await expect(page.locator("#outcome")).to_have_text("unchanged")
    await page.click("#reset")
    await expect(page.locator("#input_max_tokens")).to_have_value("3000")


async def _tenants_and_samples_change(page):
    await page.select_option("#tenant", "<b>acme")
    await expect(page.locator("#context_max_chunks")).to_have_value("1")
    await page.select_option("#sample", index=1)
    await expect(row(page, "青石馆")).to_contain_text("kept")
    await expect(page.locator("#facts")).to_contain_text("responses API")


async def _pasted_text_stays_as_it_is(page):
    body = json.dumps(chat(say("user", hit("<img src=x> \ud83d \\ud83d", id="&lt;i&gt;") + "Why?")))
    await page.fill("#request", body[:-1] + ', "seed": 123456789012345678901234567890, "top_p": 1.10}')
    for text in (r"<img src=x> \ud83d \\ud83d", '"seed": 123456789012345678901234567890', '"top_p": 1.10'):
        await expect(page.locator("#fitted")).to_contain_text(text)
    await expect(page.locator("main img, main i, main b")).to_have_count(0)


async def _mistakes_are_told(page):
    await page.fill("#input_max_tokens", "715")
    await expect(page.locator("#notes")).to_contain_text("cannot be cut")
    await page.fill("#request", "{")
    await expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    await expect(page.locator("#result")).to_be_hidden()
