"""A log: all events of some files or of any other source, to be read back in time order."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from features.jit import Array
from stream.events.blocks import Batch, Impressions
from stream.events.pack import pack
from stream.events.schema import Ad
from stream.inputs.metarank import AdUpdates
from stream.inputs.reading import Progress, read_events
from stream.inputs.rejects import HARMLESS, Reject
from stream.inputs.shared_ads import SharedAds
from stream.inputs.sorter import Rows, Sorter
from stream.inputs.survey import Survey
from stream.inputs.valid import content_hash
from stream.settings import Settings


class Log:
    """Feed it with `add` and `reject`, then read it. Each iterator is a cursor of its own.

    `records` is always the events added plus the sum of `rejected`.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        on_reject: Callable[[Reject], None],
        keep: Callable[[Batch], Batch] | None = None,
    ) -> None:
        self.records = 0
        self.rejected: Counter[str] = Counter()
        self.left_out = 0
        """The events that `keep` dropped."""
        self._on_reject = on_reject
        self._keep = keep
        memory_bytes, folder = settings.input.memory_mb * 1e6, settings.input.temp_dir
        self._impressions = Sorter(Impressions, memory_bytes, folder)
        self._clicks = Sorter(Rows, memory_bytes / 8, folder)
        self._outcomes = Sorter(Rows, memory_bytes / 8, folder)
        self._ads: list[Ad] = []
        self._sharing = SharedAds()
        self._shared_ads: dict[int, bytes] = {}

    def add(self, batch: Batch) -> None:
        self.records += _events(batch)
        kept = self._keep(batch) if self._keep else batch
        self.left_out += _events(batch) - _events(kept)
        impressions = self._sharing.taken_from(kept.impressions)
        for block in (batch.impressions, impressions):
            self._shared_ads |= block.shared_ads or {}
        self._impressions.add(replace(impressions, shared_ads=None))
        for sorter, events in ((self._clicks, kept.clicks), (self._outcomes, kept.outcomes)):
            if len(events):
                sorter.add(_by_time(events))
        self._ads += kept.ads

    def reject(self, reject: Reject) -> None:
        self.records += 1
        self.rejected[reject.reason] += 1
        if reject.reason not in HARMLESS:
            self._on_reject(reject)

    @property
    def requests(self) -> int:
        return self._impressions.rows

    @property
    def ads(self) -> list[Ad]:
        """In time order, then by id. A tie between edits of one ad is broken by their content."""
        edits = Counter(ad["id"] for ad in self._ads)
        self._ads.sort(key=lambda ad: (ad.get("ts") or 0, ad["id"], edits[ad["id"]] > 1 and content_hash(ad)))
        return list(map(AdUpdates().complete, self._ads))

    def impressions(self) -> Iterator[Impressions]:
        return (replace(block, shared_ads=self._shared_ads) for block in self._impressions)

    def clicks(self) -> Iterator[Array]:
        return (rows.values for rows in self._clicks)

    def outcomes(self) -> Iterator[Array]:
        return (rows.values for rows in self._outcomes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for sorter in (self._impressions, self._clicks, self._outcomes):
            sorter.close()


@contextmanager
def open_log(
    paths: Sequence[str | Path],
    settings: Settings,
    *,
    on_reject: Callable[[Reject], None],
    on_progress: Progress | None = None,
    keep: Callable[[Batch], Batch] | None = None,
    survey: Survey | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Iterator[Log]:
    """Read everything once. `keep` filters each batch before it is stored. `survey` notes what the files hold."""
    with Log(settings, on_reject=on_reject, keep=keep) as log:
        for batch in read_events(
            paths, settings, pack, log.reject, on_progress, survey, in_blocks=True, meanwhile=meanwhile
        ):
            log.add(batch)
        yield log


def _events(batch: Batch) -> int:
    return len(batch.impressions) + len(batch.clicks) + len(batch.outcomes) + len(batch.ads)


def _by_time(events: Array) -> Rows:
    """Ties are broken by a hash of the whole row, so that input order never matters."""
    content = np.ascontiguousarray(events).view(np.uint8).reshape(len(events), events.itemsize)
    weights = np.cumprod(np.full(events.itemsize, 0x9E3779B97F4A7C15, np.uint64))
    return Rows(events["ts_us"], content @ weights, events)
