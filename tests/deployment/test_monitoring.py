"""The dashboard, the alerts and the page about them, against a real Prometheus."""

import contextlib
import math
import re

import aiohttp
import pytest
import yaml

from gateway.cli.echo import create_echo_app
from gateway.samples import SAMPLES
from tests.deployment.programs import output_of, running
from tests.deployment.shipped import CONFIG, DASHBOARD, read, replaced
from tests.support.gateways import eventually, free_port
from tests.support.requests import PATHS, ROOT, bearer, chat, say, tenant, words
from tests.support.upstream import answer

PAGE = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(read("prometheus/alerts.yml"))["groups"]
    for rule in group["rules"]
}
QUERIES = {
    f"{panel['title']} {target['refId']}": target["expr"]
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
}
# tests/proxy/accounts has these: the first needs a gateway with no store, and the second one that is full.
NOT_IN_THIS_TRAFFIC = {"gateway_usage_file_up", 'gateway_requests_total{outcome="refused", code="503"}'}
TENANTS = {
    "acme": tenant("acme", quota={"tokens_per_minute": 10**7, "tokens_per_day": 10**8, "usd_per_month": 100}),
    "trial": tenant("trial", chat={"mode": "shadow"}),
    "small": tenant("small", quota={"tokens_per_day": 4000}),
    "truncated": tenant("truncated", upstream="failing"),
    "stranded": tenant("stranded", upstream="failing"),
}


@pytest.fixture
async def served(start, start_redis, aiohttp_server, upstream):
    """A gateway before the demo's model."""
    store, _ = await start_redis()
    echo = await aiohttp_server(create_echo_app())
    upstreams = {"default": {"url": f"http://127.0.0.1:{echo.port}"}, "failing": {"url": upstream.url}}
    replies = {"Bearer stranded": answer({}, status=503), "Bearer truncated": answer()}
    upstream.reply = lambda request: replies[request.headers["authorization"]](request)
    return await start(server={"quota_store": store}, upstreams=upstreams, tenants=TENANTS)


@pytest.fixture
async def prometheus(served, http, tmp_path):
    """Scrapes `served` with the shipped config, only more often. Gives a function that calls its API."""
    changes = {
        "127.0.0.1:8081": served.admin_url.removeprefix("http://"),
        "scrape_interval: 15s": "scrape_interval: 500ms",
        "alerts.yml": str(CONFIG / "prometheus/alerts.yml"),
    }
    (tmp_path / "prometheus.yml").write_text(replaced(read("prometheus/prometheus.yml"), changes))
    address = f"127.0.0.1:{free_port()}"

    async def ask(path, **parameters):
        async with http.get(f"http://{address}/api/v1/{path}", params=parameters) as response:
            assert response.status == 200, await response.text()
            return (await response.json())["data"]

    async def ready():
        with contextlib.suppress(aiohttp.ClientConnectionError):
            async with http.get(f"http://{address}/-/ready") as response:
                return response.ok

    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    async with running("prometheus", *flags, f"--web.listen-address={address}", "--log.level=warn"):
        await eventually(ready)
        yield ask


async def send_traffic(served):
    """The demo's samples for each tenant, a reply that stops at its cap, a prompt that cannot fit, and no price."""
    for key in TENANTS:
        for sample in SAMPLES.values():
            await served.send(sample.request, PATHS[sample.api], headers=bearer(key))
    await served.send(SAMPLES["english"].request | {"max_tokens": 1}, headers=bearer("acme"))
    for key in ("acme", "trial"):
        await served.send(chat(say("user", words(3000))), headers=bearer(key) | {"x-request-id": "7"})
    await served.send(chat(say("user", "Hello."), model="home-made", stream=True), headers=bearer("trial"))


async def scrape_traffic(served, prometheus):
    """Twice, because a rate needs two samples that differ."""
    for _ in range(2):
        await send_traffic(served)
        query = f"sum(gateway_requests_total) == {await served.metric('gateway_requests_total')}"

        async def scraped(query=query):
            return (await prometheus("query", query=query))["result"]

        await eventually(scraped)


async def test_every_query_has_data_under_the_demos_traffic(served, prometheus):
    await scrape_traffic(served, prometheus)

    async def values(query, tenants=".*"):
        query = query.replace("$tenant", tenants).replace("$__rate_interval", "1m").replace("$__range", "1h")
        found = [float(series["value"][1]) for series in (await prometheus("query", query=query))["result"]]
        return [value for value in found if math.isfinite(value)]

    panels = {title: await values(query) for title, query in QUERIES.items()}
    assert [title for title, found in panels.items() if not found] == []
    # The demo's model has no cache, and no request is in flight between the rounds.
    assert {title for title, found in panels.items() if max(found) <= 0} <= {"Cache share A", "Requests in flight A"}

    selector = DASHBOARD["templating"]["list"][-1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", selector).groups()
    assert set(await prometheus(f"label/{label}/values", **{"match[]": metric})) == set(TENANTS)
    for title, query in QUERIES.items():
        assert "$tenant" not in query or not any(await values(query, "nobody")), title

    # promtool's cases make up their own series, so they cannot tell a name or a label that the gateway lacks.
    selectors = {found for rule in ALERTS.values() for found in re.findall(r"(?:gateway_\w+|up)(?:\{.*?\})?", rule)}
    assert {each for each in selectors if not await values(each)} == NOT_IN_THIS_TRAFFIC
    for example in re.findall(r"```promql\n(.*?)```", PAGE, re.DOTALL):
        assert await values(example)


def test_the_alerts_pass_their_cases():
    output_of("promtool", "check", "config", CONFIG / "prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", CONFIG / "prometheus/alerts_test.yml")


def test_each_alert_has_a_case_and_a_place_on_the_page():
    cases = yaml.safe_load(read("prometheus/alerts_test.yml"))["tests"]
    fired = {check["alertname"] for case in cases for check in case["alert_rule_test"] if "exp_alerts" in check}
    assert fired == ALERTS.keys() == set(re.findall(r"`(Gateway\w+)`", PAGE))


async def test_the_page_lists_each_metric_and_each_field_of_a_request_line(served, http):
    await send_traffic(served)
    async with http.get(served.admin_url + "/metrics") as response:
        metrics = set(re.findall(r"^# TYPE (gateway_\w+)(?<!_created) ", await response.text(), re.MULTILINE))
    assert metrics | {"gateway_usage_file_up"} == set(re.findall(r"^\| `(gateway_\w+)`", PAGE, re.MULTILINE))
    fields = {field for line in await eventually(lambda: served.events("request")) for field in line}
    assert [field for field in fields if f"`{field}`" not in PAGE] == []
