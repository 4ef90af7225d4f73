"""Writes an agent's run in the shape of each client, and notes what the model must still see after each event."""

import itertools
import json
from dataclasses import dataclass, field

from tests.support.requests import say, words

_SCHEMA = {"type": "object", "properties": {}}
_IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/screen.png", "detail": "low"}}


@dataclass
class Needs:
    """The texts that a request must carry, as the client knows them and with no help from the product."""

    task: str = ""
    instruction: str = ""  # the newest
    summary: str = ""
    unread: list = field(default_factory=list)
    loaded: list = field(default_factory=list)  # the names of tools
    standing: list = field(default_factory=list)


class Client:
    """One that no row of the marker table knows. Each event ends where the client would send a request."""

    api, model = "chat", "gpt-4o"
    events = ("read", "correct", "finish", "load_rules", "look")
    rules_tool = "load_policy"

    def __init__(self):
        self.messages, self.fields, self.needs = [], {}, Needs()
        self._numbers = itertools.count()

    def request(self):
        return {"model": self.model, "messages": list(self.messages), **self.fields}

    def prose(self, kind, size):
        number = next(self._numbers)
        return f"{kind}{number} {words(size)} end{number}"

    def output(self, size):
        """About `size` tokens. Every third is JSON, and some of its lines hold a name."""
        number = next(self._numbers)
        lines = [f"wrote part_{number}_{n}.py" if n % 5 == 0 else words(11) for n in range(size // 11)]
        text = "\n".join([f"out{number}", *lines, f"end{number}"])
        return text if number % 3 else json.dumps({"output": text})

    def task(self, size):
        self.needs.task = self.needs.instruction = self.prose("task", size)
        self.needs.unread = []
        return self.needs.task

    def instruction(self, size):
        self.needs.instruction = self.prose("instead", size)
        return self.needs.instruction

    def standing(self, size, opening=""):
        self.needs.standing.append(opening + self.prose("rule", size))
        return self.needs.standing[-1]

    def summary(self, size, opening=""):
        self.needs.summary = opening + self.prose("summary", size)
        return self.needs.summary

    def step(self, tool, *results, arguments=None):
        calls = {f"call_{next(self._numbers)}": result for result in results}
        self.needs.unread = [result for result in results if isinstance(result, str)]
        self.write_step(tool, arguments or {"path": f"src/file_{next(self._numbers)}.py"}, calls)

    def write_step(self, tool, arguments, results):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        calls = [{"id": key, "type": "function", "function": function} for key in results]
        self.messages.append(say("assistant", None) | {"tool_calls": calls})
        self.messages += [say("tool", result) | {"tool_call_id": key} for key, result in results.items()]

    def interject(self, text):
        self.messages.append(say("user", text))

    # Events. `size` is in tokens, and is that of a result. People say less.

    def begin(self, size, summary_size):
        self.messages += [say("system", self.prose("system", 40)), say("user", self.task(size))]

    def read(self, size, count=1):
        self.step("read", *[self.output(size // (number + 1)) for number in range(count)])

    def correct(self, size):
        self.read(size)
        self.interject(self.instruction(size // 8))

    def finish(self, size):
        self.messages += [say("assistant", self.prose("done", size // 3)), say("user", self.task(size // 8))]

    def load_rules(self, size):
        self.step(self.rules_tool, self.standing(size // 8))

    def look(self, size):
        self.read(size)
        self.interject([{"type": "text", "text": "The screen:"}, _IMAGE])


class Unmarked(Client):
    """Sends results as user messages with no mark at all. Only its shortness tells the task from them."""

    events = ("read",)

    def task(self, size):
        self.needs.instruction = self.standing(min(size, 100))
        return self.needs.instruction

    def read(self, size, count=1):
        self.needs.instruction = self.output(250 + size // 8)
        self.messages += [say("assistant", self.prose("run", 10)), say("user", self.needs.instruction)]


class Chatter(Client):
    """A person, and no tools."""

    events = ("finish",)

    def read(self, size, count=1):
        self.messages += [say("assistant", self.prose("done", size // 8)), say("user", self.task(size // 2))]


class OpenCode(Client):
    model = "deepseek-chat"
    events = ("read", "finish", "load_rules", "delegate")
    rules_tool = "skill"

    def begin(self, size, summary_size):
        super().begin(size, summary_size)
        if summary_size:
            self.messages[1:1] = [say("user", "What did we do so far?"), say("assistant", self.summary(summary_size))]

    def delegate(self, size):
        self.step("task", self.standing(size // 8))


class Smolagents(Client):
    events = ("read", "finish")

    def read(self, size, count=1):
        self.needs.unread = [self.output(size)]
        self.messages += [
            say("assistant", [_text(self.prose("code", 20))]),
            say("user", [_text("Observation:\n" + self.needs.unread[0])]),
        ]

    def finish(self, size):
        self.read(size // 8)
        self.messages[-1]["content"][0]["text"] += "\nNew task:\n" + self.task(size // 8)


class PydanticAi(Client):
    api = "responses"
    events = ("read", "finish")

    def request(self):
        return {"model": self.model, "input": list(self.messages), **self.fields}

    def write_step(self, tool, arguments, results):
        call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments)}
        self.messages += [call | {"call_id": key} for key in results]
        self.messages += [{"type": "function_call_output", "call_id": k, "output": r} for k, r in results.items()]


class Codex(PydanticAi):
    model = "gpt-5"
    events = ("read", "correct", "finish", "load_rules", "delegate", "load_tool", "compact")

    def begin(self, size, summary_size):
        self.fields["instructions"] = self.prose("system", 40)
        self.messages.append(say("developer", self.prose("sandbox", 20)))
        if summary_size:
            self.interject(self.prose("earlier", 20))
            self.compact(summary_size * 8, reads=False)
        self.interject(self.standing(30, "# AGENTS.md instructions\n"))
        self.interject("<environment_context>a shell in /src</environment_context>")
        self.assign(self.task(size))

    def assign(self, task):
        self.interject([{"type": "input_text", "text": task}])

    def write_step(self, tool, arguments, results):
        number, first_call = next(self._numbers), len(self.messages) + 1
        self.messages.append({"type": "reasoning", "id": f"rs_{number}", "encrypted_content": "gAAA" * 250})
        super().write_step(tool, arguments, results)
        self.messages[first_call]["id"] = f"fc_{number}"

    def finish(self, size):
        self.messages.append(say("assistant", self.prose("done", size // 3)))
        self.assign(self.task(size // 8))

    def load_rules(self, size):
        self.step("shell", self.standing(size // 8), arguments={"command": "cat skills/ferry/SKILL.md"})

    def delegate(self, size):
        self.step("wait", self.output(0))
        self.needs.instruction = self.standing(size // 8)
        self.messages.append(_agent_message(self.needs.instruction))

    def load_tool(self, size):
        number = next(self._numbers)
        self.needs.loaded.append(name := f"tool{number}")
        self.needs.unread = []
        tools = [{"type": "function", "name": name, "parameters": _SCHEMA}]
        self.messages += [
            {"type": "tool_search_call", "call_id": f"call_{number}", "arguments": {"query": "ferries"}},
            {"type": "tool_search_output", "call_id": f"call_{number}", "tools": tools},
        ]

    def compact(self, size, reads=True):
        self.messages.append({"type": "compaction", "encrypted_content": self.summary(size // 8)})
        if reads:
            self.read(size)

    def ask_for_summary(self):
        self.messages.append({"type": "compaction_trigger"})


class CodexSubagent(Codex):
    events = ("read", "finish", "load_rules")

    def assign(self, task):
        self.messages.append(_agent_message(task))


class ClaudeCode(Client):
    api, model = "messages", "claude-sonnet-4-5"
    events = ("read", "correct", "finish", "load_rules", "delegate", "load_tool", "remind", "read_twice")

    def request(self):
        *earlier, last = self.messages
        *blocks, end = _blocks(last["content"])
        marked = say("user", [*blocks, end | {"cache_control": {"type": "ephemeral"}}])
        return super().request() | {"messages": [*earlier, marked]}

    def begin(self, size, summary_size):
        tools = [{"name": "read", "input_schema": _SCHEMA}]
        self.fields = {"max_tokens": 4000, "system": self.prose("system", 40), "tools": tools}
        rules = self.standing(30, "<system-reminder>\nCodebase and user instructions\n") + "</system-reminder>"
        opening = "This session is being continued from a previous conversation.\n"
        summaries = [self.summary(summary_size, opening)] if summary_size else []
        self.messages.append(say("user", list(map(_text, (rules, *summaries, self.task(size))))))

    def write_step(self, tool, arguments, results):
        thought = {"type": "thinking", "thinking": self.prose("thought", 15), "signature": "c2ln"}
        uses = [{"type": "tool_use", "id": key, "name": tool, "input": arguments} for key in results]
        answers = [{"type": "tool_result", "tool_use_id": key, "content": result} for key, result in results.items()]
        self.messages += [say("assistant", [thought, *uses]), say("user", answers)]

    def interject(self, text):
        self.messages.append(say("user", [*_blocks(self.messages.pop()["content"]), _text(text)]))

    def load_rules(self, size):
        self.step("Skill", self.output(0))
        self.interject(self.standing(size // 8, "Base directory for this skill: /skills/ferry\n"))

    def delegate(self, size):
        self.step("Agent", self.standing(size // 8))

    def load_tool(self, size):
        self.needs.loaded.append(name := f"tool{next(self._numbers)}")
        deferred = {"name": name, "input_schema": _SCHEMA, "defer_loading": True}
        self.fields["tools"] = [*self.fields["tools"], deferred]
        self.step("ToolSearch", [{"type": "tool_reference", "tool_name": name}])
        self.interject("Tool loaded.")

    def remind(self, size):
        self.read(size)
        self.interject(f"<system-reminder>{self.prose('reminder', 20)}</system-reminder>")

    def read_twice(self, size):
        arguments = {"path": f"src/again_{next(self._numbers)}.py"}
        self.step("read", self.standing(size // 8), arguments=arguments)
        self.read(size)
        self.step("read", self.prose("same", 0) + ": unchanged since your last read", arguments=arguments)

    def ask_for_summary(self):
        self.needs.instruction = "CRITICAL: Respond with TEXT ONLY. " + self.prose("sum", 20)
        self.interject(self.needs.instruction)


CLIENTS = (Client, Unmarked, Chatter, OpenCode, Smolagents, PydanticAi, Codex, CodexSubagent, ClaudeCode)


def _text(text):
    return {"type": "text", "text": text}


def _blocks(content):
    return [_text(content)] if isinstance(content, str) else content


def _agent_message(text):
    return {"type": "agent_message", "author": "/root", "content": [{"type": "input_text", "text": text}]}
