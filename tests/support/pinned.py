"""How much of a request no limit may take, worked out with none of the product's code."""

from tests.support.anatomy import HIT, OMITTED, SOURCES, TURNS_KEY, Anatomy
from tests.support.recount import Recount

RESULT_STUB = 44  # of an unread result, with its note
_CITING = 560  # billed for the provider's instructions on citing


def pinned_size(anatomy, budget, without=(), citing=False):
    """At most, in billed tokens. `without` are messages to leave out, and `citing` counts sources that may yet go."""
    key = TURNS_KEY[anatomy.api]
    kept = [each for each in anatomy.listed if each in anatomy.pinned + anatomy.first_answer and each not in without]
    messages = [_without_results(message.raw) for message in kept]
    body = _without_hits(anatomy.body | {key: messages or anatomy.body[key], "documents": []})
    recount = Recount(Anatomy(anatomy.api, body), budget)
    stubs = recount.billed(sum(len(message.results) for message in kept) * RESULT_STUB)
    is_cited = citing and any(source.get("citations", {}).get("enabled") for source in anatomy.sources)
    return recount.prompt + recount.doubt + stubs + (_CITING + 2) * is_cited


def _without_results(value):
    if isinstance(value, list):
        return list(map(_without_results, value))
    if not isinstance(value, dict) or ("content" not in value and "output" not in value):
        return value
    if "output" in value:
        return value | {"output": "-"}
    is_result = "tool_call_id" in value or value.get("type") == "tool_result"
    return value | {"content": "-" if is_result else _without_results(value["content"])}


def _without_hits(value):
    if isinstance(value, dict):
        return {key: _without_hits(member) for key, member in value.items()}
    if isinstance(value, list):
        rest = [_without_hits(each) for each in value if not (isinstance(each, dict) and each.get("type") in SOURCES)]
        return rest or ([{"type": "text", "text": OMITTED}] if value else [])
    return HIT.sub("", value) or OMITTED if isinstance(value, str) and value else value
