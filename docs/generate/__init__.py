"""The files that are made from the config's models and the parser. `python -m docs.generate` rewrites them."""

import json
from pathlib import Path

from docs.generate.commands import command_reference
from docs.generate.reference import key_reference
from docs.generate.schema import editor_schema

_ROOT = Path(__file__).parents[2]
_MARKER = "<!-- The rest is made from the code by `python -m docs.generate`. -->\n"


def generated_files() -> dict[Path, str]:
    """What each file should hold."""
    references = {_ROOT / "docs/config.md": key_reference(), _ROOT / "docs/commands.md": command_reference()}
    return {
        **{
            page: page.read_text(encoding="utf-8").partition(_MARKER)[0] + _MARKER + rest
            for page, rest in references.items()
        },
        _ROOT / "config/gateway.schema.json": json.dumps(editor_schema(), indent=2) + "\n",
    }
