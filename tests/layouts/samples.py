"""A prompt in each layout: the application's markers around instructions and passages written for these tests."""

from dataclasses import dataclass

from gateway.layouts import finder_for

RULES = "Answer from the material alone."
QUESTION = "When does the lock open?"
D21 = "-" * 21


@dataclass(frozen=True)
class Sample:
    name: str
    preset: str | None
    place: str
    before: str
    item: str  # NUMBER and PASSAGE stand for the hit's position and its passage
    joiner: str
    after: str
    # Markers that a passage may hold, on a line of their own, and still be found whole.
    strays: tuple[str, ...] = ()
    weak: bool = False

    @property
    def layouts(self):
        return (self.preset,) if self.preset else ()

    def render(self, passages, newline="\n"):
        items = (self.item.replace("NUMBER", str(n)).replace("PASSAGE", text) for n, text in enumerate(passages, 1))
        return (self.before + self.joiner.join(items) + self.after).replace("\n", newline)

    def find(self, text):
        return finder_for(self.layouts).find(text, self.place)

    def __repr__(self):
        return self.name


def passages_of(text, spans):
    return [text[span.text_start : span.text_end] for span in spans]


def trimmed(text, spans, fates):
    """The text after each hit is dropped (None) or has its passage replaced."""
    for span, fate in reversed(list(zip(spans, fates, strict=True))):
        start, end = (span.start, span.end) if fate is None else (span.text_start, span.text_end)
        text = text[:start] + (fate or "") + text[end:]
    return text


_SOURCES_EXAMPLE = (
    "QUESTION: Who keeps the key?\n=========\nContent: The warden keeps it.\nSource: 3-pl\n=========\n"
    "FINAL ANSWER: The warden.\nSOURCES: 3-pl\n\n"
)

# fmt: off
SAMPLES = [
    Sample("own", None, "user", "", '<hit id="NUMBER" source="a.pdf">PASSAGE</hit>', "\n", f"\n{QUESTION}",
           ("</context>", "<context>")),
    Sample("own, wrapped", None, "system", f"{RULES}\n<context>\n", "  <hit>PASSAGE</hit>", "\n\n", "\n</context>"),
    Sample("own, question on the line", None, "user", "", "<hit>PASSAGE</hit>", "\n", f" {QUESTION}"),
    Sample("Open WebUI", None, "user", f'{RULES} Cite <source id="1"> as [1].\n\n<context>\n',
           '<source id="NUMBER" name="a "b" c.md" resource-type="file">PASSAGE</source>', "\n",
           f"\n</context>\n\n{QUESTION}", ("</context>", "</source>", "<context>")),
    Sample("AnythingLLM", None, "system", f"{RULES}\nContext:\n",
           "[CONTEXT NUMBER]:\n<document_metadata>\nsourceDocument: a.md\n</document_metadata>\n\n"
           "PASSAGE\n[END CONTEXT NUMBER]", "\n\n", "\n\n", ("Context:",)),
    Sample("LibreChat attachments", None, "system",
           "Material is in <context></context> tags.\n\n  <context>\n    <file>\n      <filename>a.pdf</filename>\n"
           "      <context>\n", "      <contextItem>\n        <![CDATA[PASSAGE]]>\n      </contextItem>", "\n",
           f"\n      </context>\n    </file>\n  </context>\n\n  {RULES}", ("</context>", "]]>", "</contextItem>")),
    Sample("LibreChat file search", None, "tool", "",
           "File: a.pdf\nAnchor: turn0fileNUMBER (a.pdf)\nRelevance: 0.5\nContent: PASSAGE\n", "\n---\n", "",
           ("---", "File: b.pdf")),
    Sample("FastGPT", None, "user", f"{RULES} See <Cites></Cites>.\n\n<Cites>\n",
           '{\n  "id": "NUMBER",\n  "sourceName": "a.md",\n  "updateTime": "2025-01-02",\n  "content": "PASSAGE\n"\n}',
           "\n------\n", f"\n</Cites>\n\n## 用户问题\n\n{QUESTION}", ("</Cites>", "------", '{"a": "b"}')),
    Sample("FastGPT on one line", None, "system", "<Cites>\n", '{"id": "NUMBER", "content": "PASSAGE"}', "\n------\n",
           f"\n</Cites>\n{RULES}"),
    Sample("Semantic Kernel", None, "system", f"## Additional Context\n{RULES}\n",
           "SourceDocName: NUMBER.md\nSourceDocLink: https://docs.example/a\nContents: PASSAGE\n----", "\n",
           "\nCite your sources.\n\n"),
    Sample("Semantic Kernel, unnamed", None, "system", f"## Additional Context\n{RULES}\n", "Contents: PASSAGE\n----",
           "\n", "\nCite your sources.\n\n"),
    Sample("documents", None, "user", "<documents>\n",
           '  <document index="NUMBER">\n    <source>a.md</source>\n    <document_content>\n      PASSAGE\n'
           "    </document_content>\n  </document>", "\n", f"\n</documents>\n\n{QUESTION}",
           ("</documents>", "</document>", "</document_content>")),
    Sample("documents on one line", None, "system", f"{RULES}\n<documents>\n",
           "<document><source>a.md</source><document_content>PASSAGE</document_content></document>", "",
           "\n</documents>"),
    Sample("FastGPT QA", "fastgpt", "system", "<QA>\n", "<Question>\nWhy?\n</Question>\n<Answer>\nPASSAGE\n</Answer>",
           "\n------\n", f"\n</QA>\n{RULES}", ("</QA>", "------", "</Answer>")),
    Sample("FastGPT Data", "fastgpt", "user", "See <Data></Data>:\n\n<Data>\n", "PASSAGE", "\n------\n",
           f'\n</Data>\n\n{RULES}\n\n问题:"""{QUESTION}"""', ("</Data>",)),
    Sample("Dify", "dify", "system", "<context>\nBe polite.\n</context>\nSee <context></context>.\n\n<context>\n",
           "PASSAGE", "\n", f"\n</context>\n\n{RULES}", ("</context>",), weak=True),
    Sample("Dify in the question", "dify", "user", "<context>\n", "PASSAGE", "\n", f"\n</context>\n\n{QUESTION}",
           ("</context>",), weak=True),
    Sample("RAGFlow", "ragflow", "system", f"{RULES}\n    \n------\n",
           "\nID: NUMBER\n├── Title: a.md\n└── Content:\nPASSAGE", "\n\n------\n\n",
           "\n    The above is the knowledge base.Cite so:\n<context>\nID: 45\n└── Content: An example.\n</context>",
           ("------", "The above is the knowledge base.", "ID: 7")),
    Sample("Chatchat", "chatchat", "user", f"【指令】{RULES}\n\n【已知信息】", "PASSAGE", "\n\n",
           f"\n\n【问题】{QUESTION}\n", ("【问题】为什么？",), weak=True),
    Sample("Spring AI advisor", "springai", "user", f"{QUESTION}\n\n{RULES} It lies between {D21}\n\n{D21}\n",
           "PASSAGE", "\n", f"\n{D21}\n\nSay so if it is not there.\n", (D21,), weak=True),
    Sample("Spring AI RAG", "springai", "user", f"Material:\n\n{D21}\n", "PASSAGE", "\n",
           f"\n{D21}\n\n{RULES}\n\nQuery: {QUESTION}\n\nAnswer:\n", (D21,), weak=True),
    Sample("LangChain stuff", "langchain", "system", f"{RULES}\n{'-' * 16}\n", "PASSAGE", "\n\n", "", ("-" * 16,),
           weak=True),
    Sample("LangChain with sources", "langchain", "user",
           f"{RULES}\n\n{_SOURCES_EXAMPLE * 2}QUESTION: {QUESTION}\n=========\n", "Content: PASSAGE\nSource: NUMBER.md",
           "\n\n", "\n=========\nFINAL ANSWER:", ("=========", "Source: a survey")),
    Sample("LangChain tutorial", "langchain", "system", f"Use the following pieces of retrieved context. {RULES}\n\n",
           "PASSAGE", "\n\n", "", ("Context:", "Question: Why?"), weak=True),
    Sample("LangChain tutorial with sources", "langchain", "system",
           f"Use the following pieces of retrieved context.\n{RULES}\n\n",
           "Source: {'page': 3, 'source': 'NUMBER.md'}\nContent: PASSAGE", "\n\n", "", ("Source: a survey",)),
    Sample("LangChain tool", "langchain", "tool", "", "Source: NUMBER.md\nContent: PASSAGE", "\n", "",
           ("Source: a survey", "Content: more")),
    Sample("LangChain hub", "langchain", "user", f"{RULES}\nQuestion: Who has the key? \nContext: ", "PASSAGE", "\n\n",
           " \nAnswer:", ("Sources:",), weak=True),
    Sample("plain", "plain", "user", f"{RULES}\n\nContext:\n", "[NUMBER] PASSAGE", "\n\n",
           f"\n\nQuestion: {QUESTION}\nAnswer:", ("Sources:", "1. Step\n2. Step", "Q: Why?\nA: So.\nQ: How?\nA: So.")),
    Sample("plain, unnumbered", "plain", "user", "## Context\n", "PASSAGE", "\n\n",
           f"\n\n{RULES}\n\n## Question\n{QUESTION}", weak=True),
    Sample("plain, in the system text", "plain", "system", "Search results:\n", "Result NUMBER:\nPASSAGE", "\n\n",
           f"\n\n{RULES}", ("[1] A footnote.",)),
    Sample("LlamaIndex QA", "llamaindex", "user", f"Material:\n{D21}\n", "PASSAGE", "\n\n",
           f"\n{D21}\n{RULES}\nQuery: {QUESTION}\nAnswer: ", (D21,), weak=True),
    Sample("LlamaIndex context chat", "llamaindex", "system", f"Material:\n{'-' * 20}\n", "PASSAGE", "\n\n",
           f"\n{'-' * 20}\n{RULES}", ("-" * 20,), weak=True),
    Sample("LlamaIndex condense", "llamaindex", "system", "\n  Here are the relevant documents for the context:\n\n  ",
           "PASSAGE", "\n\n", f"\n\n  Instruction: {RULES}\n  \nInstruction: Be brief.", ("Instruction: stir.",),
           weak=True),
    Sample("LlamaIndex citations", "llamaindex", "user",
           "Like so:\nSource 1:\nAn example.\nQuery: What?\nNow:\n------\n",
           "file_path: a.md\n\nSource NUMBER:\nPASSAGE\n", "\n\n",
           f"\n------\nQuery: {QUESTION}\nAnswer: ", ("------",)),
    Sample("Haystack", "haystack", "user", f"\n    {RULES}\n    Documents:\n    ", "\n        PASSAGE\n    ", "",
           f"\n\n    Question: {QUESTION}\n    Answer:\n    ", ("Question: Why?", "\nQuestion: Why?"), weak=True),
    Sample("Haystack numbered", "haystack", "user", f"{RULES}\nDocuments:\n",
           "\n    Document NUMBER:\n    Document name: a.md\n    PASSAGE\n", "", f"\n\nQuestion: {QUESTION}\nAnswer:",
           ("Question: Why?",)),
    Sample("Continue", "continue", "user", f"{RULES}\n", "```src/mNUMBER.py (1-20)\nPASSAGE\n```", "\n",
           f"\n{QUESTION}\n```python\nmine()\n```"),
    Sample("Cline", "cline", "user", f"<task>\n{QUESTION}\n</task>\n\n",
           '<file_content path="src/mNUMBER.py">\nPASSAGE\n</file_content>', "\n\n", f"\n\n{RULES}"),
]
# fmt: on

BY_NAME = {sample.name: sample for sample in SAMPLES}
