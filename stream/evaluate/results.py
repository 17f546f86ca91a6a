"""What an evaluation found. These records are the JSON output, where NaN is null. Grades are on the file's scale."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Quality:
    """Of the ads shown, over the queries that get any."""

    coverage: float
    bpref: float
    map: float
    precision_at: dict[int, float]


@dataclass(frozen=True, slots=True)
class Method:
    """The p-values are one-tailed, for this method being better."""

    auc: float
    auc_error: float
    accuracy: float
    coverage: float
    shown: Quality
    thresholded: Quality
    """What score thresholding shows at the same coverage."""
    p_auc_over_svm: float
    p_accuracy_over_majority: float
    p_bpref_over_always: float
    p_bpref_over_threshold: float


@dataclass(frozen=True, slots=True)
class Level:
    """The experiments at one value of the paper's τ."""

    swing_at: float
    swing_share: float
    methods: dict[str, Method]
    by_coverage: dict[str, list[Quality]]


@dataclass(frozen=True, slots=True)
class Correlation:
    """Spearman's, where a positive `rho` means better grades."""

    feature: str
    rho: float
    p: float


@dataclass(frozen=True, slots=True)
class GradeGroup:
    grade: str
    pairs: int
    mean_cms: float


@dataclass(frozen=True, slots=True)
class Cutoff:
    cutoff: str
    pairs: int
    mean_grade: float
    relevant_share: float


@dataclass(frozen=True, slots=True)
class Trees:
    """Boosted trees on samples of equal size. The innermost keys are the feature sets: base, +cms, +bid and +both."""

    sample: int
    auc: dict[str, dict[str, dict[str, float]]]
    """By task, then cut-off."""
    rmse: dict[str, dict[str, float]]
    """By cut-off."""


@dataclass(frozen=True, slots=True)
class CmsFindings:
    classified_share: float
    correlations: list[Correlation]
    """Of CMS, and of the bid where there is one, with each pair's grade."""
    pearson_of_means: float
    """The paper's figure: between each grade and its mean CMS."""
    by_grade: list[GradeGroup]
    by_cutoff: list[Cutoff]
    gains: dict[str, dict[str, float]]
    """By task, then feature, relative to the highest."""
    trees: Trees | None


@dataclass(frozen=True, slots=True)
class Evaluation:
    queries: int
    pairs: int
    min_ads: int
    queries_left_out: int
    unsure_left_out: int
    ranked_by: str
    lower_is_better: bool
    relevant_at: float
    swing_at: float
    methods: dict[str, Method]
    """Those of the first level."""
    levels: list[Level]
    always: Quality
    paper_correlations: list[Correlation]
    """The ten strongest of the paper's features."""
    family_correlations: list[Correlation]
    """The strongest of each kind of feature."""
    selected: list[str]
    cms: CmsFindings
