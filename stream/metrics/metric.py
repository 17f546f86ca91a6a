"""A metric is declared once. Scrapes and the reference in the docs both come from the declaration."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, Literal, SupportsFloat, TypeVar

from prometheus_client.core import Metric as Family
from prometheus_client.utils import floatToGoString

Source = TypeVar("Source")
Kind = Literal["counter", "gauge", "histogram"]
Reader = Callable[[Source], Any]
Rows = Iterator[tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class Metric(Generic[Source]):
    """`read` gives one value or, if there are labels, rows of label values that end in a value. None is left out.

    A histogram's `read` gives `(upper bound, count)` for each bucket, not cumulated. The last bound is infinity.
    No sums are kept, and OpenMetrics allows no `_count` without a `_sum`, so there are only buckets.
    """

    name: str
    kind: Kind
    help: str
    labels: tuple[str, ...]
    read: Reader[Source]

    def family(self, source: Source) -> Family:
        family = Family(self.name.removesuffix("_total"), self.help, self.kind)
        found = self.read(source)
        if self.kind == "histogram":
            self._add_buckets(family, found)
            return family
        for *labels, value in found if self.labels else [(found,)]:
            if value is not None:
                family.add_sample(self.name, dict(zip(self.labels, labels, strict=True)), float(value))
        return family

    def _add_buckets(self, family: Family, buckets: Iterable[tuple[float, SupportsFloat]]) -> None:
        bounds, counts = zip(*buckets, strict=True)
        for bound, total in zip(bounds, accumulate(map(float, counts)), strict=True):
            family.add_sample(f"{self.name}_bucket", {"le": floatToGoString(bound)}, round(total))  # weighted


class Metrics(Generic[Source]):
    """The metrics that are read from one kind of source."""

    def __init__(self) -> None:
        self.declared: list[Metric[Source]] = []

    def counter(self, name: str, help: str, read: Reader[Source], labels: Sequence[str] = ()) -> None:
        self.declared.append(Metric(name, "counter", help, tuple(labels), read))

    def gauge(self, name: str, help: str, read: Reader[Source], labels: Sequence[str] = ()) -> None:
        self.declared.append(Metric(name, "gauge", help, tuple(labels), read))

    def histogram(self, name: str, help: str, read: Reader[Source]) -> None:
        self.declared.append(Metric(name, "histogram", help, (), read))

    def collect(self, source: Source) -> Iterator[Family]:
        return (metric.family(source) for metric in self.declared)
