import gzip
import io
import json

from aiohttp import web

import gateway
from tests.support.requests import oversized


async def test_the_proxy_works_inside_another_application(aiohttp_client, config_for, upstream):
    host = web.Application()
    host.add_subapp("/llm", gateway.create_app(config_for(), io.StringIO()))
    client = await aiohttp_client(host)
    response = await client.post("/llm/v1/chat/completions?a=%41", json=oversized())
    assert (response.headers["x-budget-outcome"], upstream.last.target[:20]) == ("trimmed", "/v1/chat/completions")
    # The host unpacks bodies before the gateway sees them.
    data = json.dumps({"messages": [], "max_tokens": 1}).encode()
    for path in ("/llm/v1/chat/completions", "/llm/v1/embeddings"):
        await client.post(path, data=gzip.compress(data), headers={"content-encoding": "gzip"})
        assert (upstream.last.data, "content-encoding" in upstream.last.headers) == (data, False)
