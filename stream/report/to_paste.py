"""The settings that a backtest ran with, as TOML."""

import msgspec

from stream.report.findings import Setup
from stream.settings import Settings
from stream.settings.stages import OBJECTIVES


def settings_to_paste(settings: Settings, setup: Setup) -> str:
    """The objective, the holdout, and whatever else shapes decisions and is not at its default."""
    tables = {
        name: getattr(settings, name).model_dump(
            mode="json", exclude_defaults=True, exclude={"start_from", *OBJECTIVES}
        )
        for name in ("policy", "join", "features", "learning")
    }
    tables["policy"] = {setup.objective: setup.target, "cms_cutoff": "auto", "holdout": setup.holdout} | tables[
        "policy"
    ]
    return "\n".join(_table(name, table) for name, table in tables.items() if table)


def _table(name: str, values: dict[str, object]) -> str:
    """JSON's numbers, strings and lists are also TOML's."""
    return f"[{name}]\n" + "".join(f"{key} = {msgspec.json.encode(value).decode()}\n" for key, value in values.items())
