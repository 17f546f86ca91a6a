"""Why a version answers one request as it does."""

from dataclasses import dataclass, replace
from math import isnan

import numpy as np

from features import columns
from features.extractor import Extractor, Requests
from features.jit import Array, Row
from features.semantic import Embedder
from stream.events.blocks import Impressions
from stream.events.catalogue import Catalogue
from stream.pipeline.featurizer import look_up
from stream.pipeline.scorer import Scorer
from stream.policy.decider import COLD, FILTERED, GATE, MODEL_CURVES, STEPS, TOP
from stream.version import Version


@dataclass(frozen=True, slots=True)
class ExplainedAd:
    id: str
    title: str
    has_text: bool
    categories: dict[str, float]
    cms: float | None
    verdict: str
    """`shown`, `off_topic` (the filter drops it) or `weak_set` (what the filter leaves is not worth showing)."""


@dataclass(frozen=True, slots=True)
class Levels:
    """Ranks among recent requests, from 0 (the worst) to 1."""

    slate: float
    after_filter: float | None
    """None if the filter leaves nothing, or the floor applies."""
    cutoff: float
    """What ranks at or below this after the filter is withheld."""
    floor: float | None
    """A slate from this rank on always keeps an ad, for the sake of its placement's coverage."""


@dataclass(frozen=True, slots=True)
class Cause:
    family: str
    log_odds: float
    """What these features add, against an average request."""
    feature: str
    """The one of them that adds most."""
    value: float
    average: float


@dataclass(frozen=True, slots=True)
class Explanation:
    request_id: str
    text: str
    categories: dict[str, float]
    tcs: float | None
    tcs_cutoff: float
    cms_cutoff: float
    ads: list[ExplainedAd]
    """The slate, in its order."""
    shown: list[str]
    """Unless the request bypasses the gate."""
    model_version: str | None
    deciding: bool
    p_click: float | None
    levels: Levels | None
    causes: list[Cause]
    """The strongest first."""


def explain(request: Impressions, version: Version, catalogue: Catalogue) -> Explanation:
    """Explain the one request of a block. If a gate had trimmed it, this is about the slate that was planned."""
    block = replace(request, requests=request.requests.copy(), slots=request.slots.copy())
    block.requests["shown"], block.slots["shown"] = block.requests["planned"], block.slots["planned"]
    scorer, model, decider = Scorer(catalogue), version.model, version.model.decider[0]
    scored, extractor = scorer.score(block, version), scorer.featurizer(model.recipe).extractor
    slots, verdicts, curve = scored.features.slate_slots, scored.verdicts, decider["curves"][GATE]

    ads = []
    texts, rows = look_up(catalogue, block, slots)[0], scored.requests.ad_rows[slots]
    for candidate, text, row, verdict in zip(block.candidates(slots), texts, rows, verdicts, strict=True):
        categories = extractor.classifier.names(extractor.ads.topics[row])
        dropped = "off_topic" if verdict["levels"][curve] == FILTERED else "weak_set"
        ads.append(
            ExplainedAd(
                str(candidate.id),
                text.title or text.bid_phrase,
                bool(categories or extractor.ads.ads["terms"][row]),
                categories,
                _known(verdict["cms"]),
                "shown" if verdict["kept"] >> GATE & 1 else dropped,
            )
        )
    has_model = decider["phase"] != COLD
    scores = has_model and bool(ads)
    return Explanation(
        request_id=block.request_ids[0],
        text=block.texts[0],
        categories=_query_categories(extractor, scored.requests, version),
        tcs=_known(scored.features.queries["tcs"][0]),
        tcs_cutoff=round(float(decider["tcs_cutoff"]), 6),
        cms_cutoff=model.cms_cutoff,
        ads=ads,
        shown=[ad.id for ad in ads if ad.verdict == "shown"],
        model_version=model.name if has_model else None,
        deciding=model.deciding,
        p_click=float(scored.scores["p_click"][0]) if scores else None,
        levels=_levels(decider, verdicts["levels"], block.requests["placement"][0]) if scores else None,
        causes=_causes(decider, scored.features.rows[0]) if scores else [],
    )


def _query_categories(extractor: Extractor, requests: Requests, version: Version) -> dict[str, float]:
    tokens, semantic = extractor.tokenizer.tokenize(requests.texts), extractor.recipe.semantic
    vectors = Embedder(semantic).embed(requests.texts) if semantic else None
    topics = extractor.classifier.classify_queries(tokens, requests.categories, version.statistics.learned, vectors)
    return extractor.classifier.names(topics[0])


def _levels(decider: Row, levels: Array, placement: np.uint64) -> Levels:
    after = int(levels[:, decider["curves"][GATE]].max())
    floor = int(decider["floors"][np.argmax(decider["placements"] == placement)])
    return Levels(
        slate=int(levels[0, MODEL_CURVES + decider["model"]]) / STEPS,
        after_filter=None if after in (FILTERED, TOP) else after / STEPS,
        cutoff=int(decider["cuts"][GATE]) / STEPS,
        floor=None if floor == TOP else floor / STEPS,
    )


def _causes(decider: Row, row: Array) -> list[Cause]:
    """Aggregates of one measure are near copies, with weights that partly cancel, so they are summed."""
    effects = decider["weights"][decider["model"]] * (np.clip(row, decider["low"], decider["high"]) - decider["means"])
    families = np.array(list(map(columns.family, columns.NAMES)))
    causes = []
    for family in np.unique(families[effects != 0]).tolist():
        own = np.flatnonzero(families == family)
        total = float(effects[own].sum())
        at = own[np.argmax(effects[own] * np.sign(total))]
        causes.append(Cause(family, total, columns.NAMES[at], float(row[at]), float(decider["means"][at])))
    return sorted(causes, key=lambda cause: -abs(cause.log_odds))


def _known(value: float) -> float | None:
    return None if isnan(value) else round(float(value), 6)
