"""Everything that the learner has learned, as plain data, and the file that holds a model."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from features import columns
from features.categories.taxonomy import read_taxonomy
from features.extractor import Recipe
from features.jit import Array
from features.statistics.bundle import Statistics
from stream import codec
from stream.errors import SwingError
from stream.examples import Examples
from stream.files import whole_file
from stream.learning.outage import ClickWatch
from stream.learning.positions import Positions
from stream.learning.state import Linear, ModelState
from stream.policy.budget import Budget
from stream.settings.stages import FeatureSettings
from stream.version import BEFORE_ALL_US, Version

LABEL = np.dtype(
    [("place", "i8"), ("shown", "i8"), ("clicked", "?"), ("whole", "?"), ("weight", "f8"), ("top_score", "f4")]
)


@dataclass(frozen=True, slots=True, eq=False)
class BatchEdges:
    """The levels' edges from the last training batch, scored by the latest models."""

    edges: Array
    rows: float
    """How many rows of equal weight they are as good as."""


@dataclass(slots=True)
class Progress:
    requests: int = 0
    """Learned from."""
    latest_us: int = BEFORE_ALL_US
    """The latest event time that influenced anything, window included."""
    version: int = 0
    version_requests: int = 0
    version_us: int = BEFORE_ALL_US
    statistics: int = 0
    statistics_requests: int = 0
    statistics_us: int = BEFORE_ALL_US
    refused: int = 0
    """Models that failed the checks for publication."""
    unsampled: int = 0
    """The requests since the last version that came only in sums."""
    requests_per_s: float = 0.0
    """Of event time, between the last two versions."""
    doubted: int = 0
    """How many of the last requests were dated far ahead of `latest_us`."""

    @property
    def requests_since_version(self) -> int:
        return self.requests - self.version_requests + self.unsampled


@dataclass(slots=True, eq=False)
class Knowledge:
    recipe: Recipe
    models: ModelState
    rows: Array
    """The training rows that wait for a full batch."""
    labels: Array = field(default_factory=partial(np.zeros, 0, LABEL))
    statistics: Statistics = field(default_factory=Statistics)
    positions: Positions = field(default_factory=Positions)
    budget: Budget = field(default_factory=Budget)
    watch: ClickWatch = field(default_factory=ClickWatch)
    suspects: list[Examples] = field(default_factory=list)
    """Held back while clicks may have stopped."""
    sound: Linear | None = None
    """The last models that passed the checks."""
    sound_us: int = BEFORE_ALL_US
    batch_edges: BatchEdges | None = None
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def new(cls, recipe: Recipe) -> Self:
        names = [columns.NAMES[column] for column in columns.select(recipe.only)]
        return cls(recipe, ModelState.new(names), np.zeros((0, len(names)), np.float32))


@dataclass(frozen=True, slots=True, eq=False)
class ModelFile:
    """`version` is all that a gate needs. With `knowledge`, learning can go on from here."""

    version: Version
    knowledge: Knowledge | None = None

    def save(self, path: Path) -> None:
        with whole_file(path) as file:
            file.write(codec.dumps(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return codec.loads(path.read_bytes(), cls, str(path))
        except OSError as error:
            raise SwingError(f"{path}: {error.strerror}") from error


def recipe_of(settings: FeatureSettings) -> Recipe:
    taxonomy = read_taxonomy(settings.taxonomy, settings.taxonomy_encoding) if settings.taxonomy else None
    return Recipe(settings.language, taxonomy, settings.history, settings.only, settings.semantic)
