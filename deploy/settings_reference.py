"""Writes docs/settings.md from the settings themselves: python -m deploy.settings_reference"""

import json
from pathlib import Path
from types import NoneType
from typing import Literal, get_args, get_origin

from stream.settings import Settings

PATH = Path(__file__).parents[1] / "docs" / "settings.md"
_INTRODUCTION = """\
# Settings

Nothing needs setting for a backtest. Settings come from one TOML file, `SWING_*` variables and flags, in rising
priority. A name that is not a setting is refused, with the nearest one that is.

| Source | Example |
|---|---|
| The file given by `--config` or `SWING_CONFIG` | `window = "5m"` under `[join]` |
| A variable | `SWING_JOIN_WINDOW=5m` |
| A flag | `--set join.window=5m`, or a command's shortcut such as `--window 5m` |

A duration is seconds, or a number with `ms`, `s`, `m`, `h` or `d`. A share is `0.97` or `97%`. Outside the file, a list
is written with commas.

There is one objective: `keep_revenue`, `coverage` or `min_value`. One from a higher source replaces one from a lower.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for section, values in Settings().model_dump(mode="json", warnings=False).items():
        lines += [f"## `[{section}]`\n", "| Name | Default | Meaning |", "|---|---|---|"]
        for name, field in type(getattr(Settings(), section)).model_fields.items():
            default = "" if values[name] in (None, []) else f"`{json.dumps(values[name])}`"
            lines.append(f"| `{name}` | {default} | {field.description}{_choices(field.annotation)} |")
        lines.append("")
    return "\n".join(lines)


def _choices(annotation: object) -> str:
    """A sentence that lists the values of a setting that takes only a few."""
    kind, *others = [each for each in get_args(annotation) if each is not NoneType] or [None]
    if get_origin(kind) is Literal and not others:
        annotation = kind
    if get_origin(annotation) is not Literal:
        return ""
    *most, last = (f"`{value}`" for value in get_args(annotation))
    return f" One of {', '.join(most)} and {last}."


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
