"""Every feature's name and place.

A *pair* feature describes one query and one ad. To add one, name it in `_MATCH` and set it in `kernels/pair.py`:
its aggregates over the candidates and over the slate follow by themselves.
"""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from features.errors import FeatureError
from features.jit import Array

DEPTHS = (1, 5, 10, 25, 50, 100)
AGGREGATES = ("min", "max", "mean", "wmean")
MATCH_DEPTH = 10

_PAPER = (
    *("overlap_whole", "overlap_all", "overlap_some", "overlap_none", "overlap_pct"),
    *("cos_title", "cos_description", "cos_bid_phrase", "cos_whole"),
    *("trans_prob", "trans_prop", "pmi_avg", "pmi_max", "chi2", "price"),
)
_COHESION = (
    "score_cov",
    *("entropy_title", "entropy_description", "entropy_class"),
    *("clarity_title", "clarity_description", "clarity_class"),
)
_MATCH = (
    *("cms", "has_cms", "bm25f", "bm25f_norm", "idf_overlap", "typo_overlap", "head_match", "first_match"),
    *("phrase_match", "part_overlap", "missing_words", "missing_numbers", "semantic", "log_score"),
)
_SLATE_ONLY = ("log_bid", "dynamic", "ad_age", "past_price", "ad_history", "pair_history")
_REQUEST = (
    *("is_page", "log_query_terms", "query_idf", "query_unknown", "query_popularity", "tcs", "log_candidates"),
    *("query_history", "context_history"),
)

PAIR = np.dtype([(name, "f4") for name in _PAPER + _MATCH + _SLATE_ONLY])
REQUEST_FEATURES = np.dtype([(name, "f4") for name in _REQUEST])
PAPER_PAIRS, MATCH_PAIRS, PAIRS = len(_PAPER), len(_MATCH), len(PAIR.descr)
COHESION_START = len(AGGREGATES) * PAPER_PAIRS
PER_DEPTH = COHESION_START + len(_COHESION)

PAPER_NAMES = tuple(
    name
    for depth in DEPTHS
    for name in (
        *(f"{feature}.{aggregate}@{depth}" for aggregate in AGGREGATES for feature in _PAPER),
        *(f"{feature}@{depth}" for feature in _COHESION),
    )
)
"""The 402 features of Table 1 in Broder et al., "To Swing or not to Swing" (2008)."""
NAMES = (
    *PAPER_NAMES,
    *(f"{feature}.{aggregate}@{MATCH_DEPTH}" for aggregate in AGGREGATES[:3] for feature in _MATCH),
    *_REQUEST,
    *(f"{feature}.slate" for feature in _PAPER + _MATCH + _SLATE_ONLY),
)
MATCH_START = len(PAPER_NAMES)
REQUEST_START = MATCH_START + 3 * MATCH_PAIRS
SLATE_START = REQUEST_START + len(_REQUEST)

PLAN = np.dtype([("depth", "i8"), ("translation", "?"), ("association", "?"), ("cohesion", "?"), ("history", "?")])
"""Which of the costly parts are needed."""


def family(name: str) -> str:
    """What a feature measures, whatever its aggregate and depth.

    >>> family("cos_title.wmean@10")
    'cos_title'
    """
    return name.partition("@")[0].partition(".")[0]


def select(names: Sequence[str]) -> Array:
    """The columns of the named features, or of all if none is named."""
    for name in names:
        if name not in NAMES:
            nearest = get_close_matches(name, NAMES, n=1, cutoff=0)[0]
            raise FeatureError(f"there is no feature {name!r}. Did you mean {nearest!r}?")
    return np.flatnonzero([not names or name in names for name in NAMES])


def plan(columns: Array, history: bool) -> Array:
    names = [NAMES[column] for column in columns]
    depth = max(int(name.partition("@")[2] or 0) for name in names)
    needs = [
        any(name.startswith(start) for name in names) for start in ("trans", ("pmi", "chi2"), ("entropy", "clarity"))
    ]
    return np.array([(depth, *needs, history)], PLAN)
