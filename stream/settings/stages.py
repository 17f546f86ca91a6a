"""Settings of the stages that replay, worker and server share."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from stream.settings.base import Names, Seconds, Section, Share

DEFAULT_KEEP_REVENUE = 0.97
MAX_GATED = 0.99


class JoinSettings(Section):
    window: Seconds = Field(600, gt=0, description="How long after an impression a click still joins it.")
    grace: Seconds = Field(60, description="How far out of order events may arrive.")

    @property
    def window_us(self) -> int:
        return round(self.window * 1e6)

    @property
    def grace_us(self) -> int:
        return round(self.grace * 1e6)


class FeatureSettings(Section):
    language: str = Field("english", description="The Snowball stemmer to use, or `none`.")
    taxonomy: Path | None = Field(None, description="A taxonomy file. Without one, the starter taxonomy is used.")
    taxonomy_encoding: str = Field("utf-8", description="The encoding of the taxonomy file.")
    history: bool = Field(True, description="Whether the click history of ads, queries and context is a feature.")
    only: Names = Field((), description="Names of the set features to compute. Empty means all.")
    semantic: str | None = Field(None, description="A sentence embedding model, by name or folder.")


class LearningSettings(Section):
    model: Literal["logistic", "perceptron"] = Field("logistic", description="The model that the gate decides by.")
    batch: int = Field(1024, ge=16, le=65536, description="Examples per learning step.")
    memory: int = Field(30_000, ge=1000, description="About how many recent clicks the model and cut-offs rest on.")
    max_rate: float = Field(2000, gt=0, description="Examples per second of event time above which they are sampled.")
    start_from: Path | None = Field(None, description="A model file to start from.")


class PolicySettings(Section):
    keep_revenue: Share | None = Field(
        None, description="Objective: the share of revenue to keep. The default, at 0.97."
    )
    coverage: Share | None = Field(None, description="Objective: the share of requests that get an ad.")
    min_value: float | None = Field(
        None, ge=0, description="Objective: the cost of one showing, in the unit of prices."
    )
    rank_by: Literal["relevance", "revenue"] = Field(
        "relevance", description="What makes one ad set better than another."
    )
    cms_cutoff: Literal["auto"] | Share = Field("auto", description="Ads with a lower CMS are dropped; 0 drops none.")
    tcs_cutoff: Share = Field(0, description="Queries whose top category scores lower get no ads; 0 drops none.")
    holdout: Share = Field(0.05, description="The share of users who always see the whole slate.")
    explore: Share = Field(0.05, description="The share of other requests that bypass filter and model.")
    rollout: Share = Field(1, description="The share of the remaining requests that the gate acts on.")
    min_coverage: Share = Field(0.2, description="The coverage that no placement falls below.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [name for name in OBJECTIVES if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are both objectives: set one")
        if (1 - self.holdout) * (1 - self.explore) * self.rollout > MAX_GATED:
            raise ValueError(
                "holdout and explore must let 1% of requests through, or nothing shows what the gate loses"
            )
        return self

    @property
    def objective(self) -> tuple[str, float]:
        """The objective's name and value."""
        given = ((name, getattr(self, name)) for name in OBJECTIVES)
        return next(
            ((name, value) for name, value in given if value is not None), ("keep_revenue", DEFAULT_KEEP_REVENUE)
        )


OBJECTIVES = ("keep_revenue", "coverage", "min_value")
