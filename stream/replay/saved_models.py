"""A saved model in a backtest: what `--model` cannot honour, and what a model from the future means."""

from pathlib import Path

from stream.errors import SwingError
from stream.pipeline.knowledge import ModelFile
from stream.policy.budget import set_filter
from stream.settings.stages import OBJECTIVES, PolicySettings
from stream.version import Version

SEEN_BY_PINNED = "The model learned from events after this log's start. If it saw this log, the figures flatter it."
SEEN_BY_START = "The start-from model learned from events after this log's start. Requests before those get no model."
WARMING_UP = "This model is still in warm-up, so a gate that uses it shows every ad."

_FILTER_COLUMNS = {"rank_by": "by_revenue", "cms_cutoff": "cms_cutoffs", "tcs_cutoff": "tcs_cutoff"}


def pinned_version(path: Path, policy: PolicySettings) -> Version:
    """It brings its own cut-offs, so settings that ask for others are refused."""
    version = ModelFile.load(path).version
    terms, decider = version.model.terms, version.model.decider
    asked = decider.copy()
    set_filter(asked[0], policy)
    differing = {name for name, column in _FILTER_COLUMNS.items() if (asked[column] != decider[column]).any()}
    if policy.objective != (terms.objective, terms.target):
        differing |= set(OBJECTIVES)
    if refused := differing & policy.model_fields_set:
        raise SwingError(
            f"{path}: it was made for {terms.objective} = {terms.target:g}, and --model keeps its cut-offs. "
            f"For another policy.{min(refused)}, use --start-from"
        )
    return version
