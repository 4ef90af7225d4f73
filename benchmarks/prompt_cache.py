"""Shows what trimming does to a provider's prompt cache: `python benchmarks/prompt_cache.py`.

It replays a growing chat and a growing agent loop, one request for each new exchange or step. The leading messages
that a request shares with the one before it count as cached.
"""

import argparse
import itertools
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import gateway

Message = dict[str, Any]

MODEL = "gpt-4o"
CACHED_PRICE = 0.1
WORDS = ("the", "of", "to", "and", "build", "test", "file", "line", "error", "value", "server", "cache", "queue")


class Bill(NamedTuple):
    sent: int
    cached: int

    @property
    def cost(self) -> float:
        return self.sent - self.cached + CACHED_PRICE * self.cached


def prose(chance: random.Random, least: int, most: int) -> str:
    return " ".join(chance.choices(WORDS, k=chance.randint(least, most)))


def chat(length: int) -> Iterator[list[Message]]:
    chance = random.Random(0)
    messages = [{"role": "system", "content": prose(chance, 200, 200)}]
    for _ in range(length):
        messages = [*messages, {"role": "user", "content": prose(chance, 10, 60)}]
        yield messages
        messages = [*messages, {"role": "assistant", "content": prose(chance, 50, 350)}]


def agent_loop(length: int) -> Iterator[list[Message]]:
    chance = random.Random(0)
    messages: list[Message] = [
        {"role": "system", "content": prose(chance, 2000, 2000)},
        {"role": "user", "content": prose(chance, 100, 100)},
    ]
    for step in range(length):
        function = {"name": "read_file", "arguments": f'{{"path": "src/part_{step}.py"}}'}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        messages = [
            *messages,
            {"role": "assistant", "content": prose(chance, 10, 60), "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": prose(chance, 100, 2000)},
        ]
        yield messages


def tokens(messages: list[Message]) -> int:
    return gateway.fit({"model": MODEL, "messages": messages}, gateway.Budget()).report.tokens.before


def replay(requests: list[list[Message]], budget: gateway.Budget) -> Bill:
    sent = cached = 0
    previous: list[Message] = []
    for messages in requests:
        fitted = gateway.fit({"model": MODEL, "messages": messages}, budget)
        current = fitted.request["messages"]
        shared = len(list(itertools.takewhile(bool, map(dict.__eq__, current, previous, strict=False))))
        sent += fitted.report.tokens.after
        cached += tokens(current[:shared]) if shared else 0
        previous = current
    return Bill(sent, cached)


def print_table(title: str, requests: list[list[Message]], key: str, limit: int, steps: list[float]) -> None:
    bills = {"no trimming": (untrimmed := replay(requests, gateway.Budget()))}
    for step in (0, *steps):
        name = f"`history_step: {step}`" + ("" if step else " (sliding)")
        keys: dict[str, Any] = {key: limit, "history_step": step}
        bills[name] = replay(requests, gateway.Budget(**keys))
    print(f"{title}, `{key}: {limit}`\n")
    print("| Trimming | Tokens sent | Prefix reused | Cost in tokens | Of untrimmed cost |\n|---|---|---|---|---|")
    for name, bill in bills.items():
        reuse, relative = bill.cached / bill.sent, bill.cost / untrimmed.cost
        print(f"| {name} | {bill.sent:,} | {reuse:.0%} | {bill.cost:,.0f} | {relative:.0%} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--length", type=int, default=100, help="exchanges of the chat, and steps of the loop")
    parser.add_argument("--memory", type=int, default=4000, help="memory_max_tokens of the chat")
    parser.add_argument("--context", type=int, default=32000, help="context_max_tokens of the loop")
    parser.add_argument("--steps", type=float, nargs="+", default=[0.25, 0.5], help="values of history_step")
    options = parser.parse_args()
    length, steps = options.length, options.steps
    print_table(f"A chat of {length} exchanges", list(chat(length)), "memory_max_tokens", options.memory, steps)
    print_table(f"A loop of {length} steps", list(agent_loop(length)), "context_max_tokens", options.context, steps)


if __name__ == "__main__":
    main()
