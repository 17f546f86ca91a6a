"""The few ways in which panels read metrics.

The learner's series carry the `instance` of whichever worker has the role. When it moves they end on one worker and
go on from the same values on another, and for a moment both may report. So they are never summed or given to `rate`.
"""

RECENT = "$window"


def series(metric: str, **labels: str) -> str:
    """A label's value that starts with `=~` or `!~` is a regular expression."""
    matchers = (
        f'{name}{value[:2]}"{value[2:]}"' if value.startswith(("=~", "!~")) else f'{name}="{value}"'
        for name, value in ({"job": "$job"} | labels).items()
    )
    return f"{metric}{{{', '.join(matchers)}}}"


def _by(labels: str) -> str:
    return f" by ({labels}) " if labels else ""


def latest(metric: str, by: str = "", **labels: str) -> str:
    """One of the learner's values, from the worker that committed last."""
    learner = f"topk(1, {series('swing_learner_commit_timestamp_seconds')})"
    return f"max{_by(by)}({series(metric, **labels)} and on (instance) {learner})"


def _history(metric: str, by: str, labels: dict[str, str]) -> str:
    return f"max{_by(by)}({series(metric, **labels)})[{RECENT}:10s]"


def growth(metric: str, by: str = "", **labels: str) -> str:
    """How much one of the learner's totals grew lately. Unlike `increase`, a correction is not taken for a reset."""
    return f"delta({_history(metric, by, labels)})"


def speed(metric: str, by: str = "", **labels: str) -> str:
    """The same per second."""
    return f"clamp_min(deriv({_history(metric, by, labels)}), 0)"


def rate(metric: str, by: str = "", **labels: str) -> str:
    """The rate of a counter that each process keeps for itself."""
    return f"sum{_by(by)}(rate({series(metric, **labels)}[{RECENT}]))"


def share(part: str, whole: str) -> str:
    """Nothing, in place of NaN, while the whole is zero."""
    return f"({part}) / (({whole}) > 0)"


def quantile(share: float, buckets: str) -> str:
    return f"histogram_quantile({share}, {buckets}) >= 0"
