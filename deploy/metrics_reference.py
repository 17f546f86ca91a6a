"""Writes docs/metrics.md from the metrics' own declarations."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stream import Gate
from stream.lift.comparisons import MAX_OUTCOME_NAMES
from stream.metrics.live import LIVE
from stream.metrics.metric import Metrics
from stream.metrics.model import MODEL
from stream.metrics.process import PROCESS
from stream.metrics.shadow import SHADOW
from stream.metrics.totals import TOTALS
from stream.policy.decider import MAX_PLACEMENTS, MODELS, POLICIES
from stream.serving.metrics import ServerMetrics

PATH = Path(__file__).parents[1] / "docs" / "metrics.md"

_INTRODUCTION = f"""\
# Metrics

`make dashboards` writes this page from the code. Workers serve `/metrics` on port 9108, and `swing serve` on its own
port. On Linux both also have Prometheus's usual `process_*` metrics. [Monitoring](monitoring.md) has example queries.

Totals, shadow, live and model metrics come only from the worker that is the learner, as of its last commit. They
survive restarts and move with the role. A figure that the data does not define yet has no series.
Their histograms have buckets, but no `_sum` or `_count`.

| Label | Values |
|---|---|
| `policy` | {", ".join(f"`{name}`" for name in POLICIES)} |
| `model` | {", ".join(f"`{name}`" for name in MODELS)} |
| `period` | `whole_log` and `after_warm_up`, as `policies` and `after_warm_up.policies` in `swing replay --json` |
| `bound` | `estimate`; `low` and `high` of a 95% interval, once there are enough clicks for one |
| `placement` | the first {MAX_PLACEMENTS} in your log, `(other)` for the rest, and `(none)` |
| `outcome` | the first {MAX_OUTCOME_NAMES} in your log, and `(other)` |
| any other | one of a fixed set of swing's own names |
"""
_GROUPS: dict[str, Metrics[Any]] = {
    "Totals": TOTALS,
    "Shadow lift": SHADOW,
    "Live lift": LIVE,
    "Model": MODEL,
    "Each worker": PROCESS,
}


def text() -> str:
    tables = [
        _table(title, (_row(each.name, each.kind, each.labels, each.help) for each in metrics.declared))
        for title, metrics in _GROUPS.items()
    ]
    return "\n".join([_INTRODUCTION, *tables, _table("Each server", _server_rows())])


def _server_rows() -> Iterable[str]:
    for family in ServerMetrics(Gate()).registry.collect():
        if family.name.startswith("swing_") and not family.name.endswith("_created"):
            name = family.name + ("_total" if family.type == "counter" else "")
            labels = [label for label in family.samples[0].labels if label != "le"]
            yield _row(name, family.type, labels, family.documentation)


def _row(name: str, kind: str, labels: Iterable[str], meaning: str) -> str:
    return f"| `{name}` | {kind} | {', '.join(labels)} | {meaning} |\n"


def _table(title: str, rows: Iterable[str]) -> str:
    return f"## {title}\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n{''.join(rows)}"


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8")
