"""The features that both pipeline peers compute: the swing paper's 402, and CMS under the same aggregates."""

DEPTHS = (1, 5, 10, 25, 50, 100)
AGGREGATES = ("min", "max", "mean", "wmean")
PER_AD = (
    *("overlap", "overlap_all", "overlap_some", "overlap_none", "overlap_share"),
    *("cos_title", "cos_description", "cos_bid_phrase", "cos_whole"),
    *("translation_probability", "translation_share", "pmi_mean", "pmi_max", "chi_squared", "price", "cms"),
)
PER_SET = (
    "score_cov",
    *(f"{measure}_{field}" for measure in ("entropy", "clarity") for field in ("title", "description", "class")),
)
PER_DEPTH = (*(f"{name}.{aggregate}" for aggregate in AGGREGATES for name in PER_AD), *PER_SET)
NAMES = tuple(f"{name}@{depth}" for depth in DEPTHS for name in PER_DEPTH)
MIN_WEIGHT = 1e-9
"""The weight of an ad whose score is missing, zero or negative."""
