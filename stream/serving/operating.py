"""What `swing models` shows, and which version it chooses."""

from dataclasses import dataclass

from stream.errors import SwingError
from stream.events.schema import datetime_of
from stream.kafka.models import Manifest, ModelsTopic


@dataclass(frozen=True, slots=True)
class Entry:
    number: int
    name: str
    trained: str | None
    """The time of the last event that its weights rest on."""
    clicks: int
    deciding: bool
    in_use: bool
    pinned: bool


def entries(models: ModelsTopic) -> list[Entry]:
    """The newest first. A pinned version is listed even if the learner has cleaned up its own copy."""
    pinned = models.control.pinned
    learned = [each for each in models.manifests.values() if not (pinned and _same(each, pinned))]
    manifests = sorted([*learned, *filter(None, [pinned])], key=lambda each: -each.model.number)
    return [
        Entry(
            each.model.number,
            each.model.name,
            _time(each.model.trained_us),
            each.model.clicks,
            each.model.deciding,
            each is models.current,
            each is pinned,
        )
        for each in manifests
    ]


def numbered(models: ModelsTopic, number: int | None) -> Manifest:
    """None stands for the version in use."""
    if (current := models.current) is None:
        raise SwingError("there is no version yet. Is a worker running?")
    if number is None or number == current.model.number:
        return current
    if number not in models.manifests:
        kept = sorted(models.manifests) or [current.model.number]
        raise SwingError(f"there is no version {number}: those kept are {kept[0]} to {kept[-1]}")
    return models.manifests[number]


def earlier(models: ModelsTopic, by_s: float) -> Manifest:
    """The newest version that is older than the one in use, by at least `by_s` of event time."""
    current = numbered(models, None).model
    older = [
        each
        for each in models.manifests.values()
        if each.model.number < current.number and each.model.stamp_us <= current.stamp_us - by_s * 1e6
    ]
    if not older:
        raise SwingError(
            f"no version that much older than {current.number} is kept. "
            "Pin an exported file, or stop the gate with `swing models off`"
        )
    return max(older, key=lambda each: each.model.number)


def _same(one: Manifest, other: Manifest) -> bool:
    return (one.model.number, one.model.stamp_us) == (other.model.number, other.model.stamp_us)


def _time(ts_us: int) -> str | None:
    return None if ts_us < 0 else f"{datetime_of(ts_us):%Y-%m-%dT%H:%M:%SZ}"
