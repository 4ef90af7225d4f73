"""Value types that take what people really write, and refuse what is ambiguous."""

import fnmatch
import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

_AMOUNT = "([1-9][0-9]{0,2}([,_ \xa0\u202f][0-9]{3})+|[0-9]+)(\\.[0-9]*)?([eE][-+]?[0-9]+)?|\\.[0-9]+"
DOLLARS = rf"(US\$|\$|USD|usd)?\s*({_AMOUNT})\s*(\$|USD|usd)?"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, keys: Any) -> Any:
        """YAML reads a section whose keys are all commented out as null."""
        if not isinstance(keys, dict):
            return {} if keys is None else keys
        mappings = [name for name, field in cls.model_fields.items() if field.default_factory is dict]
        return {key: value for key, value in keys.items() if value is not None or key not in mappings}


def beside_config(folder: Path | None, path: str | Path) -> Path:
    # Path.expanduser raises for a `~name` that is no user's, which is a file's name like any other.
    return Path(folder or ".", os.path.expanduser(path)).absolute()  # noqa: PTH111


def existing_file(path: str | Path, info: ValidationInfo, wanted: str) -> str:
    """The validation's context is the folder of the config file."""
    file = beside_config(info.context, path)
    if not file.is_file():
        raise ValueError(f"there is no file {file}; write {wanted}")
    return str(file)


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def _whole_number(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+|\d{1,3}([,_ \xa0\u202f]\d{3})+", value.strip()):
        return int(re.sub(r"\D", "", value))
    if type(value) is not int:
        # 3.000 is three in one country and three thousand in the next.
        raise ValueError("write a whole number, such as 3000")
    return value


def _dollars(value: Any) -> Any:
    if isinstance(value, str) and (written := re.fullmatch(DOLLARS, value.strip())):
        return float(re.sub(r"[,_\s]", "", written[2]))
    if type(value) not in (int, float):
        # 0,125 may be an eighth, but only a point says so.
        raise ValueError("write US dollars with a decimal point, such as 40 or 0.15")
    return value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Count = Annotated[int, Field(ge=0), BeforeValidator(_whole_number)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_whole_number)]
Dollars = Annotated[float, Field(ge=0, lt=10**9, allow_inf_nan=False), BeforeValidator(_dollars)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
AnyCase = BeforeValidator(_word)
Listed = BeforeValidator(as_list)


def model_pattern(pattern: str) -> re.Pattern[str]:
    """As `models`, `prices` and `allowed_models` write one: with wildcards, and in any letter case."""
    return re.compile(fnmatch.translate(pattern), re.IGNORECASE)
