"""What all sections of the settings share."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from stream.errors import SwingError

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def seconds(value: object) -> object:
    """Read a duration: a number of seconds, or a number and a unit.

    >>> seconds("10m")
    600.0
    """
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(ms|s|min|m|h|d|)\s*", value.lower())
    if not match:
        raise ValueError("should be a duration such as 30s, 10m, 2h or 1d")
    return float(match[1]) * _UNIT_SECONDS[match[2] or "s"]


def share(value: object) -> object:
    """Read a share that may be written as a percentage.

    >>> share("97%"), share("0.1")
    (0.97, 0.1)
    """
    if not isinstance(value, str):
        return value
    try:
        return float(Decimal(value.strip().removesuffix("%")) / (100 if "%" in value else 1))
    except ArithmeticError:
        raise ValueError("should be a share such as 0.1 or 10%") from None


def read_secret(value: SecretStr | None, file: Path | None) -> str:
    """A secret that is given as a setting or in a file. Read it at each use, so that rotating it needs no restart."""
    if file is None:
        return value.get_secret_value() if value else ""
    try:
        return file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise SwingError(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise SwingError(f"{file}: not UTF-8") from None


def toml_table(name: str, values: Mapping[str, object]) -> str:
    """Settings as a file has them. JSON's numbers, strings and lists are also TOML's.

    >>> print(toml_table("mapping", {"ts": ["at"], "ad_id": ["sku", "ad"]}), end="")
    [mapping]
    ts = "at"
    ad_id = ["sku", "ad"]
    """
    lines = [f"[{name}]\n"]
    for key, value in values.items():
        if isinstance(value, list) and len(value) == 1 and _comma_separated(value[0]) == value:
            value = value[0]
        lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}\n")
    return "".join(lines)


def _comma_separated(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Seconds: TypeAlias = Annotated[float, BeforeValidator(seconds), Field(ge=0, le=366 * 86400)]
Share: TypeAlias = Annotated[float, BeforeValidator(share), Field(ge=0, le=1)]
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_comma_separated)]


class Section(BaseModel):
    """One table of the settings file. A field's description is its entry in the reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
