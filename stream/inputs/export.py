"""Any input as the contract's JSON records, in time order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream.events.schema import NANOS, datetime_of
from stream.inputs.metarank import AdUpdates
from stream.inputs.reading import Progress, read_events
from stream.inputs.records import ALREADY_MAPPED, has_mapping
from stream.inputs.rejects import HARMLESS, Reject
from stream.inputs.sorter import Rows, Sorter
from stream.inputs.valid import Valid, content_hash
from stream.settings import Settings

_KEYS = {"ad": "id", "impression": "request_id", "click": "request_id", "outcome": "user_id"}
"""In the order that events of one instant are given."""


class ContractRecord(NamedTuple):
    kind: str
    key: bytes
    """The id of the request, the ad or the user."""
    ts_us: int
    """0 for an ad that holds from the start."""
    value: bytes


def contract_records(
    paths: Sequence[str | Path],
    settings: Settings,
    *,
    on_reject: Callable[[Reject], None],
    on_progress: Progress | None = None,
) -> Iterator[ContractRecord]:
    """All input is read before the first record is given."""

    def reject(each: Reject) -> None:
        if each.reason not in HARMLESS:
            on_reject(each)

    updates, mapped = AdUpdates(), has_mapping(settings)
    decode = msgspec.msgpack.Decoder(ContractRecord).decode
    with closing(Sorter(Rows, settings.input.memory_mb * 1e6, settings.input.temp_dir)) as sorter:
        for rows in read_events(paths, settings, _as_rows, reject, on_progress):
            sorter.add(rows)
        for record in (decode(value) for rows in sorter for value in rows.values):
            if record.kind == "ad":
                record = record._replace(value=msgspec.json.encode(updates.complete(msgspec.json.decode(record.value))))
            yield record._replace(value=ALREADY_MAPPED + record.value[1:]) if mapped else record


def _as_rows(events: list[Valid]) -> Rows:
    fields, turns = list(map(_fields, events)), {kind: turn << 62 for turn, kind in enumerate(_KEYS)}
    ties = np.array([turns[each["type"]] | content_hash(each) for each in fields], np.uint64)
    records = list(map(_record, fields))
    return Rows(
        np.array([record.ts_us for record in records], np.int64),
        ties,
        np.fromiter(map(msgspec.msgpack.encode, records), object, len(records)),
    )


def _fields(event: Valid) -> dict[str, Any]:
    if isinstance(event, dict):
        return dict(event)
    given = {name: value for name, value in msgspec.structs.asdict(event).items() if value is not None}
    return given | {"type": "impression"}


def _record(event: dict[str, Any]) -> ContractRecord:
    kind, ts_us = event["type"], event.get("ts")
    if ts_us is not None:
        event["ts"] = datetime_of(ts_us)
    if event.get("price"):
        event["price"] /= NANOS
    return ContractRecord(kind, str(event[_KEYS[kind]]).encode(), ts_us or 0, msgspec.json.encode(event))
