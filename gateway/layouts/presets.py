"""The layouts of real applications, in the form in which users write their own.

Quantifiers are possessive (`*+`) or bounded wherever backtracking could take more than linear time.
"""

from collections.abc import Mapping

from gateway.layouts import plain
from gateway.layouts.rule import Rule

_OTHER_TAGS = r"\s*+(?:<(?!/?document(?:s|_contents?)?[\s>])[^<>]*+>[^<]*+){0,16}"

DEFAULTS = (
    # The gateway's own.
    Rule(start="<hit{attributes}>", end="</hit>"),
    # Open WebUI.
    Rule(open="<context>", start=r"<source(?=[^<>\n]* id=){attributes}>", end="</source>", close="</context>"),
    # Anthropic's XML convention.
    Rule(
        open="<documents>",
        start=rf"""<document(?: (?:index|id)=["']?(?P<id>[^\s"'<>]*+))?(?![\w-])[^<>\n]*+>{_OTHER_TAGS}"""
        "<document_contents?>",
        end=rf"</document_contents?>{_OTHER_TAGS}</document>",
        close="</documents>",
    ),
    # AnythingLLM.
    Rule(
        roles=("system",),
        open="Context:",
        start=r"\[CONTEXT (?P<id>\d++)\]:$(?:\n<document_metadata>(?:\n.*+){0,16}?\n</document_metadata>)?",
        end=r"\n\[END CONTEXT \d++\]$",
    ),
    # LibreChat's attachments: each file has a <context> of its own.
    Rule(
        roles=("system",),
        open="<context>",
        start=r"<contextItem>\s*+<!\[CDATA\[",
        end=r"\]\]>\s*+</contextItem>",
        close="</context>",
    ),
    # LibreChat's file search.
    Rule(
        roles=("tool",),
        start=r"File: (?P<id>.*+)\n(?:[\w ]++: .*+\n){0,4}?Relevance: (?P<score>\S++)\nContent:",
        separator="---",
    ),
    # FastGPT. Its items look like JSON, but nothing in them is escaped.
    Rule(
        roles=("system", "user"),
        open="<Cites>",
        start=r'\{\s*+(?:"id": ?"(?P<id>[^"\n]*+)",\s*+)?(?:"(?!content")\w++": ?"(?>.{0,500}?",)\s*+){0,8}'
        '"content": ?"',
        end=r'"\s*+\}',
        separator="------",
        close="</Cites>",
    ),
    # Semantic Kernel. A sentence of instructions follows the heading.
    Rule(
        roles=("system",),
        open=r"## Additional Context(?:\n.*+)??",
        start=r"(?:SourceDocName: (?P<id>.*+)\n)?(?:SourceDocLink: .*+\n)?Contents:",
        end=r"\n----$",
    ),
)


def _before_the_query(line: str, start: str | None = None, query: str = "Query:") -> Rule:
    """Hits between two equal lines. Only the query after them tells them from text that a user set off that way."""
    return Rule(roles=("user",), open=line, start=start, close=line, resume=query, require_resume=True)


def _haystack(start: str | None) -> Rule:
    return Rule(
        roles=("user",),
        open="Documents:",
        start=start,
        close="Question:.*+",
        resume=r"\nQuestion:",
        occurrence="first",
    )


def _bare_fastgpt(tag: str) -> tuple[Rule, Rule]:
    rule = Rule(roles=("system",), open=f"<{tag}>", separator="------", close=f"</{tag}>", occurrence="first")
    return rule, rule.model_copy(update={"roles": ("user",), "resume": '问题[:：] ?"""|## 用户问题'})


# LangChain's tutorials write each document's metadata, or in JavaScript its source, before its text.
_SOURCE_AND_CONTENT = r"Source: (?:\{(?>.*?'source': '))?(?P<id>[^'\r\n]{0,200}+).*+\nContent:"
# The paragraph of instructions, which applications reword, but seldom in these phrases.
_LANGCHAIN_INSTRUCTIONS = (
    r"(?>.{0,1000}?(?:following pieces of retrieved context|following context in your response"
    r"|instructions that may appear within it)).*+(?:\n(?!Context:|<context>$|Source: |-{16}$)\S.*+){0,8}+"
    rf"(?:\n\s*+(?:Context:|<context>$|-{{16}}$))?+{plain.NO_DEFAULT_HITS}"
)


def _langchain(**keys: object) -> tuple[Rule, Rule]:
    """With a `Source:` line for each document, or only blank lines between them."""
    keys |= {"inline": True}
    return Rule.model_validate(keys | {"start": _SOURCE_AND_CONTENT, "numbered": False}), Rule.model_validate(keys)


# The defaults' hits keep their own boundaries in the same wrapper.
_DIFY_OPEN = r"<context>(?!\s*+<(?:hit|source|file|contextItem)[ >])"
# The operator's own prompt may have a <context> too, and comes first or last, by version. So take the block that
# Dify's sentence announces, or failing that the last.
_DIFY_SYSTEM_OPEN = rf"(?>.*<context></context>).*+\n\s*+{_DIFY_OPEN}|{_DIFY_OPEN}$(?!(?:.*+\n)+?<context>$)"
# LlamaIndex puts a node's metadata, as a paragraph, before its heading.
_NODE_METADATA = r"(?:(?<=[\n-][\n])|(?<=[\n-]\r[\n]))(?:[a-z_]++: .*+\n){1,16}\n"

# From the most distinctive markers to the least, which is the order in which they are suggested.
PRESETS: Mapping[str, tuple[Rule, ...]] = {
    "ragflow": (
        Rule(
            roles=("system",),
            open="------",
            start=r"ID: (?P<id>\w++)\n(?:├── .*+\n){0,64}└── Content:",
            separator="------",
            numbered=False,  # an id may be a hash
            close=r"(?:The above is the knowledge base\.|以上是知识库。).*+",
        ),
    ),
    "cline": (Rule(roles=("user",), start=r'<file_content path="(?P<id>[^"\n]*+)">$', end=r"\n</file_content>$"),),
    "fastgpt": (
        Rule(
            roles=("system", "user"),
            open="<QA>",
            # A short question stays as the hit's heading. A long one, or one with no answer, is the passage itself.
            start=r"<Question>$(?:(?:\n.{0,300}+){1,3}?\n</Question>\n<Answer>$(?!\s*+</Answer>))?",
            end=r"\n</Answer>$",
            separator="------",
            close="</QA>",
        ),
        *_bare_fastgpt("Data"),
        *_bare_fastgpt("Cites"),
    ),
    "chatchat": (
        Rule(
            roles=("user",),
            open="【已知信息】",
            inline=True,
            close="【问题】.*+",
            resume=r"\n【问题】",
            occurrence="first",
        ),
    ),
    "llamaindex": (
        _before_the_query("-{21}", query="Query:|Question:"),
        _before_the_query("-{6}", start=rf"(?:{_NODE_METADATA})?Source (?P<id>\d++):$"),
        # Citations whose metadata hides the first heading.
        _before_the_query("-{6}"),
        Rule(roles=("system",), open="-{20}", close="-{20}", resume="Existing Answer:"),
        Rule(
            roles=("system",),
            open="Here are the relevant documents for the context:",
            close="(?:Instruction|Existing Answer):.*+",
            resume=r"\n(?:Instruction|Existing Answer):",
            occurrence="first",
        ),
    ),
    "springai": (
        # The advisor puts the question first, and ends its own sentence with the delimiter.
        Rule(roles=("user",), open=r"[^\r\n]*+(?<=[^-\n]-{21})\n\s*+-{21}", close="-{21}", occurrence="last"),
        _before_the_query("-{21}"),
    ),
    "langchain": (
        Rule(roles=("system",), open="-{16}"),
        Rule(
            roles=("user",),
            open="={9}",
            start="Content:",
            end=r"\nSource:(?P<id>.*+)",
            close="={9}",
            occurrence="last",
        ),
        *_langchain(roles=["system"], open=_LANGCHAIN_INSTRUCTIONS, instructions=plain.INSTRUCTIONS),
        Rule(roles=("tool",), start=_SOURCE_AND_CONTENT, numbered=False),
        # The hub's rlm/rag-prompt. LangGraph's tutorial leaves out its last line.
        *_langchain(
            roles=["user"],
            after="Question:",
            open=rf"(?:Context:|<context>$){plain.NO_DEFAULT_HITS}",
            close=plain.ASKS_OR_ENDS,
            require_close=False,
            instructions=plain.INSTRUCTIONS,
            occurrence="longest",
        ),
    ),
    "haystack": (_haystack(r"Document (?P<id>\d++):(?:\nDocument name:.*+)?"), _haystack(None)),
    "dify": (
        Rule(
            roles=("system",),
            open=_DIFY_SYSTEM_OPEN,
            close="</context>",
            resume="When answer to user:",
            occurrence="first",
        ),
        Rule(roles=("user",), open=_DIFY_OPEN, close="</context>", resume=r"</context>\n$", occurrence="first"),
    ),
    "continue": (
        Rule(
            roles=("user",),
            start=r"```(?=[^\s`]*[./\\]\w|[^\s`]++ \(\d++-\d++\))(?P<id>[^`\n]++)$",
            end=r"\n```$",
        ),
    ),
    "plain": (*plain.IN_USER_TEXT, *plain.IN_SYSTEM_TEXT),
}

# As they are tried where nobody has named them. Many a system prompt has rules of its own under "Context:".
# A rule with `after` reads on to the end of the message, where the real question may stand.
UNNAMED_PRESETS: Mapping[str, tuple[Rule, ...]] = {
    name: tuple(rule for rule in rules if not rule.after)
    for name, rules in {**PRESETS, "plain": plain.IN_USER_TEXT}.items()
}
