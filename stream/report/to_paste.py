"""The settings that a backtest ran with, as TOML."""

from stream.report.findings import Setup
from stream.settings import Settings
from stream.settings.base import toml_table
from stream.settings.stages import OBJECTIVES

_SECTIONS = ("policy", "join", "features", "learning", "mapping")
_LEFT_OUT = {"start_from", *OBJECTIVES}


def settings_to_paste(settings: Settings, setup: Setup) -> str:
    """The objective, the holdout, and whatever else a worker needs to read and decide alike and is not a default."""
    tables = {
        name: getattr(settings, name).model_dump(mode="json", exclude_defaults=True, exclude=_LEFT_OUT)
        for name in _SECTIONS
    }
    always = {setup.objective: setup.target, "cms_cutoff": "auto", "holdout": setup.holdout}
    tables["policy"] = always | tables["policy"]
    return "\n".join(toml_table(name, table) for name, table in tables.items() if table)
