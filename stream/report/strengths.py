"""Which features move the model most. Aggregates of one measure are near copies, so they are judged together."""

from dataclasses import dataclass

import numpy as np

from features import columns
from features.jit import Array
from stream.version import Model

LISTED = 15


@dataclass(frozen=True, slots=True)
class Strength:
    feature: str
    strength: float
    """The standard deviation, over recent requests, of what this family of features adds to the log-odds."""
    raises: bool
    """Whether a higher value makes a click likelier."""


def strongest(model: Model, rows: Array) -> list[Strength]:
    decider, used = model.decider[0], columns.select(model.recipe.only)
    if not len(rows):
        return []
    values = np.clip(rows, decider["low"][used], decider["high"][used]).astype(np.float64)
    values -= values.mean(axis=0)
    effects = values * decider["weights"][decider["model"], used]
    standardised = values / np.maximum(values.std(axis=0), 1e-9)
    families = np.array([columns.family(columns.NAMES[column]) for column in used])
    found = []
    for family in np.unique(families):
        effect, level = (each[:, families == family].sum(axis=1) for each in (effects, standardised))
        if effect.std() > 1e-6:
            found.append(Strength(str(family), float(effect.std()), bool((effect * level).sum() > 0)))
    return sorted(found, key=lambda each: -each.strength)[:LISTED]
