"""CTR, revenue per impression and their correlation with CMS, by cut-off: section III-F of the CMS paper."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from features.jit import Array
from stream.examples import Examples
from stream.lift.figures import ratio
from stream.policy.decider import STEPS, TCS_CURVE

CMS_CUTOFFS = (None, *(tenths / 10 for tenths in range(11)))
"""None keeps every ad. The others keep the ads that have a CMS of at least that much."""
TCS_CUTOFFS = (None, 0.2, 0.5, 0.8)
MAX_GROUPS = 32
"""Placements or sources that are told apart."""
OTHERS = "(other)"

_ADS, _CMS, _CMS_SQUARED, _CLICKS, _CMS_CLICKS, _REVENUE, _REVENUE_SQUARED, _CMS_REVENUE = range(8)
_SHAPE = (len(TCS_CUTOFFS), len(CMS_CUTOFFS), 8)
_CELLS = len(TCS_CUTOFFS) * len(CMS_CUTOFFS)
_CMS_EDGES = np.array(CMS_CUTOFFS[1:]) - 1e-6  # a CMS is a float32
_TCS_EDGES = np.round(np.array(TCS_CUTOFFS[1:]) * STEPS)


@dataclass(frozen=True, slots=True)
class CutoffFigures:
    tcs_cutoff: float | None
    cms_cutoff: float | None
    ads_shown: float
    clicks: float
    ctr: float | None
    revenue_per_impression: float | None
    ctr_correlation: float | None
    """Pearson's, between CMS and being clicked, over the ads that have a CMS."""
    revenue_correlation: float | None


@dataclass(frozen=True, slots=True)
class CmsAnalysis:
    all_positions: list[CutoffFigures]
    first_position: list[CutoffFigures]
    placements: dict[str, list[CutoffFigures]]
    sources: dict[str, list[CutoffFigures]]


@dataclass(slots=True, eq=False)
class _Groups:
    """Row 0 is for the names beyond the first `MAX_GROUPS`."""

    names: dict[str, int] = field(default_factory=dict)
    sums: Array = field(default_factory=partial(np.zeros, (MAX_GROUPS + 1, *_SHAPE)))

    def rows(self, names: list[str]) -> Array:
        for name in dict.fromkeys(names):
            if len(self.names) < MAX_GROUPS:
                self.names.setdefault(name, len(self.names) + 1)
        return np.array([self.names.get(name, 0) for name in names], np.int64)

    def add(self, rows: Array, cells: Array, amounts: tuple[Array, ...]) -> None:
        flat, cells = self.sums.reshape(-1, len(amounts)), rows * _CELLS + cells
        for column, amount in enumerate(amounts):
            flat[:, column] += np.bincount(cells, amount, len(flat))

    def figures(self) -> dict[str, list[CutoffFigures]]:
        named = [*sorted(self.names.items()), (OTHERS, 0)]
        return {name: _by_cutoff(self.sums[row]) for name, row in named if self.sums[row].any()}


@dataclass(slots=True, eq=False)
class CmsSums:
    positions: _Groups = field(default_factory=_Groups)
    """Row 1 is the first position, and row 0 the rest."""
    placements: _Groups = field(default_factory=_Groups)
    sources: _Groups = field(default_factory=_Groups)

    def add(self, examples: Examples, source_rows: Array) -> None:
        """`source_rows` has the row in `sources` of each of `examples.ads`."""
        owners, cms = examples.owners(), examples.verdicts["cms"].astype(np.float64)
        has_cms, cms = ~np.isnan(cms), np.nan_to_num(cms)
        cells = np.searchsorted(_TCS_EDGES, examples.verdicts["levels"][:, TCS_CURVE]) * len(CMS_CUTOFFS)
        cells += np.searchsorted(_CMS_EDGES, cms, "right") * has_cms
        ads = examples.requests["weight"].astype(np.float64)[owners]
        clicks, prices = ads * examples.ads["clicked"], np.nan_to_num(examples.ads["price"])
        revenue = clicks * prices
        amounts = (ads, ads * cms, ads * cms**2, clicks, clicks * cms, revenue, revenue * prices, revenue * cms)
        self.positions.add((examples.ads["shown"] == 1).astype(np.int64), cells, amounts)
        self.placements.add(
            self.placements.rows(examples.placements)[examples.requests["placement"][owners]], cells, amounts
        )
        self.sources.add(source_rows, cells, amounts)

    def analysis(self) -> CmsAnalysis:
        return CmsAnalysis(
            all_positions=_by_cutoff(self.positions.sums.sum(axis=0)),
            first_position=_by_cutoff(self.positions.sums[1]),
            placements=self.placements.figures(),
            sources=self.sources.figures() if any(self.sources.names) else {},
        )


def _by_cutoff(sums: Array) -> list[CutoffFigures]:
    kept = sums[::-1, ::-1].cumsum(axis=0).cumsum(axis=1)[::-1, ::-1]
    return [
        _figures(tcs_cutoff, cms_cutoff, kept[row, column], kept[row, max(column, 1)])
        for row, tcs_cutoff in enumerate(TCS_CUTOFFS)
        for column, cms_cutoff in enumerate(CMS_CUTOFFS)
    ]


def _figures(tcs_cutoff: float | None, cms_cutoff: float | None, kept: Array, with_cms: Array) -> CutoffFigures:
    return CutoffFigures(
        tcs_cutoff=tcs_cutoff,
        cms_cutoff=cms_cutoff,
        ads_shown=float(kept[_ADS]),
        clicks=float(kept[_CLICKS]),
        ctr=ratio(kept[_CLICKS], kept[_ADS]),
        revenue_per_impression=ratio(kept[_REVENUE], kept[_ADS]),
        ctr_correlation=_correlation(with_cms, _CLICKS, _CLICKS, _CMS_CLICKS),
        revenue_correlation=_correlation(with_cms, _REVENUE, _REVENUE_SQUARED, _CMS_REVENUE),
    )


def _correlation(sums: Array, value: int, squared: int, product: int) -> float | None:
    means = sums / max(sums[_ADS], 1e-12)
    cms_variance, variance = means[_CMS_SQUARED] - means[_CMS] ** 2, means[squared] - means[value] ** 2
    if cms_variance < 1e-10 or variance <= 1e-10 * means[squared]:
        return None
    return float((means[product] - means[_CMS] * means[value]) / np.sqrt(cms_variance * variance))
