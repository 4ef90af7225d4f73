"""One browser goes through the scenes in turn, as starting it takes longer than they do."""

import asyncio
import json
import shutil
import signal

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.requests import chat, exchanges, hit, request, say, tenant, words

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
ACME = "<b>acme"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        yield await browser.new_page(permissions=["clipboard-read", "clipboard-write"])


async def test_the_page(start, page):
    gateway = await start(tenants={ACME: tenant("key", chat={"context_max_chunks": 1})})
    complaints, urls = [], []
    page.on("console", lambda message: "status of 400" in message.text or complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: urls.append(request.url))
    for scene in SCENES:
        response = await page.goto(gateway.admin_url)
        await expect(page.locator("#outcome")).to_have_text("trimmed")
        await scene(page)
    assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert complaints == []
    assert all(url.startswith(gateway.admin_url) for url in urls)


async def test_a_paused_gateway_gives_a_busy_sign_and_then_an_error(spawn, config_for, page):
    gateway = await spawn(config_for())
    await page.clock.install()
    await page.goto(gateway.admin_url)
    await expect(page.locator("#outcome")).to_have_text("trimmed")
    gateway.process.send_signal(signal.SIGSTOP)
    await page.fill("#context_max_chunks", "1")
    await expect(page.locator("#busy")).to_be_visible()
    await expect(page.locator("#summary")).to_have_css("opacity", "0.4")
    await page.clock.run_for(10_000)
    await expect(page.get_by_role("alert")).to_contain_text("did not answer")
    await expect(page.locator("#conversation")).to_be_hidden()
    gateway.process.send_signal(signal.SIGCONT)
    await page.click("#retry")
    await expect(fate(page, "Skarra")).to_have_text("dropped")


def piece(page, name):
    return page.locator(".piece", has=page.locator("bdi", has_text=name))


def fate(page, name):
    return piece(page, name).locator(".badge")


async def paste(page, body):
    await page.fill("#request", body if isinstance(body, str) else json.dumps(body))
    await expect(page.locator("#busy")).to_be_hidden()


async def lost_words_are_marked_and_can_be_found(page):
    await expect(piece(page, "Little Orn")).to_contain_text("score 0.76")
    await expect(piece(page, "Little Orn").locator("del")).to_contain_text("195 passengers")
    await page.fill("#find", "195  PASSENGERS.")
    await expect(page.locator("#found")).to_have_text("3 kept, 7 lost")
    await expect(piece(page, "Holm").locator("mark")).to_have_text("195 passengers.")
    await page.fill("#find", "")
    await page.get_by_text("Sent", exact=True).click()
    await expect(page.locator("#conversation del")).to_have_count(0)
    await page.click("#map", position={"x": (await page.locator("#map").bounding_box())["width"] - 20, "y": 5})
    await expect(piece(page, "Eskay")).to_be_in_viewport()
    await piece(page, "Eskay").locator(".more").click()
    await expect(piece(page, "Eskay")).to_contain_text("On Thursday")


async def the_keys_that_a_piece_names_bring_it_back(page):
    keys = piece(page, "Eskay").locator(".keys button")
    await expect(keys).to_have_text("raise input_max_tokens + context_max_tokens + context_max_chunks")
    await keys.click()
    await expect(fate(page, "Eskay")).to_have_text("kept")
    await page.click(".note.remedy button")
    await expect(page.locator("#outcome")).to_have_text("unchanged")


async def limits_move_and_are_copied_for_their_layer(page):
    await page.select_option("#tenant", ACME)
    await expect(page.locator(".control", has_text="context_max_chunks")).to_contain_text(f"in tenants.{ACME}.chat")
    await page.get_by_label("context_max_chunks slider").fill("2")
    await expect(fate(page, "Skarra")).to_have_text("kept")
    await page.fill("#history_window_turns", "")
    await expect(page.locator("#yaml")).to_contain_text("null")
    await page.click("#copy")
    await expect(page.locator("#copy")).to_have_text("Copied")
    copied = f"chat:\n  history_window_turns: null\ntenants:\n  {ACME}:\n    chat:\n      context_max_chunks: 2\n"
    assert await page.evaluate("navigator.clipboard.readText()") == copied


async def the_controls_follow_whatever_is_in_the_box(page):
    chunks = page.locator("#context_max_chunks")
    for text in ("", "{"):
        await paste(page, text)
        await chunks.fill("9")
        await page.select_option("#tenant", ACME)
        await expect(chunks).to_have_value("1")
        await page.select_option("#tenant", "default")
        await expect(chunks).to_have_value("9")
        await page.click("#reset")
        await expect(chunks).to_have_value("4")
    await expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    await expect(page.locator("#conversation")).to_be_hidden()


async def a_pasted_request_outlives_the_sample_list(page):
    await paste(page, mine := json.dumps(request("messages", say("user", "Mine"))))
    await expect(page.locator("#facts")).to_contain_text("messages API (a guess)")
    await page.select_option("#sample", index=1)
    await expect(fate(page, "青石馆")).to_have_text("kept")
    await page.locator("#request").press(" ")
    await page.select_option("#sample", label="Your own")
    await expect(page.locator("#request")).to_have_value(mine)


async def a_refusal_offers_the_budget_that_admits_it(page):
    await paste(page, chat(say("user", words(3000))))
    await expect(page.locator(".note.refusal")).to_contain_text("input_max_tokens: 3719 would admit")
    await page.click(".note.refusal button")
    await expect(page.locator("#outcome")).to_have_text("unchanged")


async def pasted_text_stays_text(page):
    body = json.dumps(chat(say("user", hit("<img src=x> \ud83d \\ud83d", id="<i") + "Why?"), model="<i>`<b>`"))
    await paste(page, body[:-1] + ', "seed": 123456789012345678901234567890, "top_p": 1.10}')
    for text in (r"<img src=x> \ud83d \\ud83d", '"seed": 123456789012345678901234567890', '"top_p": 1.10'):
        await expect(page.locator("#fitted")).to_contain_text(text)
    await page.fill("#find", "<img (")
    await expect(page.locator("#found")).to_have_text("0 kept, 0 lost")
    await page.fill("#find", "<img")
    await expect(page.locator("#conversation mark")).to_have_text("<img")
    await expect(page.locator("main img, main i, main b")).to_have_count(0)


async def a_long_chat_shows_its_kept_turns(page):
    await paste(page, chat(*exchanges(2400, size=1), say("user", "Why?")))
    await expect(page.locator(".message.is-kept .index")).to_have_text([str(n) for n in range(4794, 4801)])
    await page.get_by_text("4,790 more messages").click()
    await expect(page.locator(".message.is-dropped")).to_have_count(104)


async def a_huge_paste_stays_out_of_the_box(page):
    body = json.dumps(chat(say("user", hit("Text.", id="huge") + "Why?"))) + " " * 1_000_000
    await page.evaluate("text => navigator.clipboard.writeText(text)", body)
    await page.locator("#request").press("ControlOrMeta+v")
    await expect(fate(page, "huge")).to_have_text("kept")
    await expect(page.get_by_placeholder("too many to edit here")).to_be_empty()


async def a_phone_shows_whole_rows_and_the_verdict(page):
    await page.set_viewport_size({"width": 375, "height": 667})
    urls = [f"https://docs.example.com/{'section_' * 12}{n}" for n in range(6)]
    await paste(page, chat(say("user", "".join(hit(words(450), id=url) for url in urls) + "Why?")))
    await expect(page.locator(".piece bdi")).to_have_text(urls)
    slider = page.get_by_label("history_window_turns slider")
    await slider.fill("3")
    await slider.scroll_into_view_if_needed()
    await expect(page.locator("#outcome")).to_be_in_viewport()
    boxes = await asyncio.gather(*[each.bounding_box() for each in await page.locator("bdi, .fate").all()])
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= 375 for box in boxes)
    assert (await slider.bounding_box())["width"] > 250
    assert await page.evaluate("document.documentElement.scrollWidth") == 375


SCENES = [
    lost_words_are_marked_and_can_be_found,
    the_keys_that_a_piece_names_bring_it_back,
    limits_move_and_are_copied_for_their_layer,
    the_controls_follow_whatever_is_in_the_box,
    a_pasted_request_outlives_the_sample_list,
    a_refusal_offers_the_budget_that_admits_it,
    pasted_text_stays_text,
    a_long_chat_shows_its_kept_turns,
    a_huge_paste_stays_out_of_the_box,
    a_phone_shows_whole_rows_and_the_verdict,
]
