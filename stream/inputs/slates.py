"""Impressions that arrive in parts, one row or event for each ad, put together whatever their order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise
from math import inf
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import asdict

from stream.errors import BadRecord, SwingError
from stream.events.quick import Candidate, Impression
from stream.events.scan import keys
from stream.events.schema import MAX_ADS
from stream.inputs.rejects import DUPLICATE_ROW, Reject
from stream.inputs.sorter import Rows, Sorter
from stream.inputs.spelling import Ambiguous
from stream.settings import Settings

ZERO_IN_DOUBT = "position 0 is the top ad or an ad that was not shown: set mapping.first_position to 0 or 1"
_SAMPLE_REQUESTS = 1000
_CHUNK_PARTS = 1024
_MOST_PARTS = 100 * MAX_ADS
"""Of one request id held at once. More than this is a placeholder id, such as 0, and no request."""


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One ad and what its row says of its place. None is where the row does not say."""

    ad: Candidate
    rank: float | None
    position: float | None
    shown: bool | None
    """None, with a position, leaves it to the position."""


class Part(msgspec.Struct, array_like=True, gc=False):
    """Some of a request's ads, already validated."""

    request: Impression
    """An impression without its ads."""
    entries: list[Entry]
    is_ubi: bool = False
    place: str = ""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Part).decode


class Parts(NamedTuple):
    rows: Rows
    """They sort by request, then by time."""
    marked: bool
    """Whether any row says if its ad was shown."""
    has_zero: bool
    """Whether any row leaves that to a position of 0."""

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        requests = [part.request for part in parts]
        rows = Rows(
            keys([f"{each.request_id}\0{each.placement or ''}" for each in requests]),
            np.array([each.ts for each in requests], np.int64),
            np.fromiter(map(_encode, parts), object, len(parts)),
        )
        entries = [entry for part in parts if not part.is_ubi for entry in part.entries]
        return cls(rows, has_marks(entries), _has_zero(entries))


class PartStore:
    """Holds all parts, on disk if need be, until the last has come."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sorter = Sorter(Rows, settings.input.memory_mb * 1e6 / 2, settings.input.temp_dir)
        self._marked = self._has_zero = False

    def add(self, parts: Parts) -> None:
        self._sorter.add(parts.rows)
        self._marked |= parts.marked
        self._has_zero |= parts.has_zero

    def assembler(self) -> "Assembler":
        join, first_position = self._settings.join, self._settings.mapping.first_position
        assembler = Assembler(join.window_us + join.grace_us, first_position, marked=self._marked)
        if self._has_zero and first_position is None:
            assembler.learn_first_position(self.requests())
        return assembler

    def requests(self) -> Iterator[Rows]:
        """The parts in chunks so that no request is in two."""
        held: list[Rows] = []
        for block in (piece for rows in self._sorter for piece in rows.split(_CHUNK_PARTS)):
            last_start = int(np.searchsorted(block.major, block.major[-1]))
            if last_start:
                yield Rows.concatenate([*held, block.slice(0, last_start)])
                held = []
            held.append(block.slice(last_start, len(block)))
            if sum(map(len, held)) > _MOST_PARTS:
                yield Rows.concatenate(held)
                held = []
        if held:
            yield Rows.concatenate(held)

    def close(self) -> None:
        self._sorter.close()


def with_ads(request: Impression, entries: list[Entry], first_position: int | None, *, marked: bool) -> Impression:
    """Fill in `request`. `marked` says that this log marks its shown ads, so that one without a mark was not shown."""
    lowest = first_position or 0
    shown = [
        entry
        for entry in entries
        if entry.shown or (entry.shown is None and (not marked if entry.position is None else entry.position >= lowest))
    ]
    if first_position is None and _has_zero(shown):
        raise Ambiguous(ZERO_IN_DOUBT)
    shown.sort(key=lambda entry: inf if entry.position is None else entry.position)
    request.ads, request.shown = [entry.ad for entry in entries], [entry.ad.id for entry in shown]
    return request


def _has_zero(entries: Iterable[Entry]) -> bool:
    return 0 in [entry.position for entry in entries if entry.shown is None]


def has_marks(entries: Iterable[Entry]) -> bool:
    return any(entry.shown is not None or entry.position is not None for entry in entries)


class Assembler:
    """Joins the parts of a request that lie within `span_us` of its first."""

    def __init__(self, span_us: int, first_position: int | None, *, marked: bool) -> None:
        self._span_us = span_us
        self._first_position = first_position
        self._marked = marked

    def assemble(self, rows: Rows) -> Iterator[Impression | Reject]:
        for parts in self._showings(rows):
            entries, repeats = _distinct(parts)
            if repeats:
                yield from [Reject(parts[0].place, DUPLICATE_ROW, "the request has this ad already", "")] * repeats
            request = _request(parts)
            if len(entries) > MAX_ADS:
                error = BadRecord("over_limit", f"the request has {len(entries)} ads, more than {MAX_ADS}")
                yield Reject.of(parts[0].place, error, f"request_id={request.request_id}")
                continue
            marked = (self._marked and not parts[0].is_ubi) or has_marks(entries)
            yield with_ads(request, self._ranked(entries), self._first_position, marked=marked)

    def learn_first_position(self, blocks: Iterable[Rows]) -> None:
        """Positions from 0 give every request one 0. A 0 for "not shown" gives some several, and repeats no other."""
        zeros: Counter[int] = Counter()
        repeats, place = False, ""
        for parts in islice((parts for rows in blocks for parts in self._showings(rows)), _SAMPLE_REQUESTS):
            positions = [each.position for each in _distinct(parts)[0] if each.shown is None]
            counts = Counter(position for position in positions if position is not None and position >= 0)
            if counts:
                zeros[min(counts.pop(0, 0), 2)] += 1
                repeats, place = repeats or counts.total() > len(counts), parts[0].place
        if zeros[2] and not repeats:
            self._first_position = 1
        elif zeros[1] > 0.9 * zeros.total() and not zeros[2]:
            self._first_position = 0
        else:
            raise SwingError(f"{place}: {ZERO_IN_DOUBT}")

    def _showings(self, rows: Rows) -> Iterator[list[Part]]:
        """A request's id may come again: much later, or as a retry, which repeats an ad at another time."""
        bounds = [0, *(np.flatnonzero(np.diff(rows.major)) + 1).tolist(), len(rows)]
        packed, times = rows.values.tolist(), rows.minor.tolist()
        for start, stop in pairwise(bounds):
            parts = list(map(_decode, packed[start:stop]))
            if times[start] == times[stop - 1]:
                yield parts
            else:
                yield from self._apart_in_time(parts)

    def _apart_in_time(self, all_parts: list[Part]) -> Iterator[list[Part]]:
        showing: list[Part] = []
        seen: set[object] = set()
        for ts_us, at_once in groupby(all_parts, lambda part: part.request.ts):
            parts = list(at_once)
            ids = {entry.ad.id for part in parts if not part.is_ubi for entry in part.entries}
            if showing and (ts_us - showing[0].request.ts > self._span_us or ids & seen):
                yield showing
                showing, seen = [], set()
            showing += parts
            seen |= ids
        yield showing

    def _ranked(self, entries: list[Entry]) -> list[Entry]:
        """By rank, then position, then score. Only where the rows have none of these does their order count."""
        lowest = self._first_position or 0

        def order(entry: Entry) -> tuple[float, float, bool, float, Any]:
            rank, position, score = entry.rank, entry.position, entry.ad.score
            return (
                inf if rank is None else rank,
                inf if position is None or position < lowest or (position == 0 and entry.shown is False) else position,
                not entry.shown,
                inf if score is None or score != score else -score,
                entry.ad.id,
            )

        told = any(each.rank is not None or each.position is not None or each.ad.score for each in entries)
        return sorted(entries, key=order) if told else entries


def _request(parts: list[Part]) -> Impression:
    """Each field from the earliest part that has it."""
    if len(parts) == 1 or all(part.request == parts[0].request for part in parts):
        return parts[0].request
    distinct = {(part.request.ts, _encode(part.request)): part.request for part in parts}
    latest_first = (asdict(distinct[each]) for each in sorted(distinct, reverse=True))
    return Impression(**{name: value for each in latest_first for name, value in each.items() if value is not None})


def _distinct(parts: list[Part]) -> tuple[list[Entry], int]:
    """One entry for each ad, and the number of rows that only repeated one."""
    entries = [entry for part in parts for entry in part.entries]
    by_id = {entry.ad.id: entry for entry in entries}
    if len(by_id) == len(entries):
        return entries, 0
    best: dict[object, Entry] = {}
    hits: dict[object, float | None] = {}
    for entry in sorted(entries, key=lambda each: (not each.shown, (each.position or 0) <= 0, _encode(each))):
        best.setdefault(entry.ad.id, entry)
        if parts[0].is_ubi and entry.rank is not None:
            hits.setdefault(entry.ad.id, entry.rank)
    seen_hits = [ad_id for ad_id in hits if best[ad_id].rank is None]  # a hit and its impression event are one ad
    for ad_id in seen_hits:
        best[ad_id].rank = hits[ad_id]
    return [best[ad_id] for ad_id in by_id], len(entries) - len(by_id) - len(seen_hits)
