"""What traffic to simulate. Each field is also an option of `swing simulate`, so this module imports little."""

from dataclasses import dataclass, field, fields
from typing import Any

from stream.errors import SwingError

MAX_REQUESTS = 10**15
WORLD_ONLY = ("queries", "ads", "placements", "pages", "page_words", "misspelt", "no_good_ad", "drift", "turn_at")
"""The fields of `Traffic` that mean nothing over a file of judgments."""
_YEAR_S = 366 * 86400


def _setting(default: object, description: str, low: float = 0, high: float = 1) -> Any:
    return field(default=default, metadata={"description": description, "range": (low, high)})


def _duration(default: float | None, description: str, low: float = 0) -> Any:
    return field(default=default, metadata={"description": description, "range": (low, _YEAR_S), "duration": True})


class _Checked:
    def __post_init__(self: Any) -> None:
        for setting in fields(self):
            value, (low, high) = getattr(self, setting.name), setting.metadata["range"]
            if isinstance(value, int | float) and not low <= value <= high:
                raise SwingError(f"{setting.name} should be from {low:,} to {high:,}, not {value}")


@dataclass(frozen=True, kw_only=True)
class Traffic(_Checked):
    """The world and its visitors. Durations are in seconds, and moments in seconds after `start`."""

    requests: int = _setting(100_000, "How many requests to make.", 0, MAX_REQUESTS)
    seed: int = _setting(0, "The same seed and options give the same bytes.", 0, 2**63)
    start: str = _setting("2026-01-05T00:00:00Z", "When the traffic starts.")
    rate: float = _setting(20.0, "Requests per second of event time.", 0.001, 10**7)
    block: int = _setting(2048, "Requests drawn, and sent to a gate, at a time.", 1, 100_000)

    queries: int = _setting(50_000, "Distinct queries or pages, with a long tail.", 1, 10**7)
    ads: int = _setting(5_000, "Ads in the catalogue.", 100, 10**7)
    names: int = _setting(10_000, "Made-up brand and model names in the vocabulary.", 100, 10**9)
    users: int = _setting(50_000, "Returning users; with 0, requests have no user_id.", 0, 10**8)
    candidates: int = _setting(10, "Ranked ads per request.", 1, 100)
    slate: int = _setting(3, "How many of them are shown.", 1, 100)
    vary_slate: bool = _setting(False, "Show from 1 to --slate ads, at random.")
    placements: int = _setting(3, "Placements, each with its own position bias.", 1, 5)
    inline: bool = _setting(False, "Put the ads' text in each impression, with no catalogue.")
    pages: float = _setting(0.0, "The share of requests with a page in place of a query.")
    page_words: int = _setting(300, "Words per page.", 10, 20_000)
    misspelt: float = _setting(0.08, "The share of queries with a typing error.")
    no_good_ad: float = _setting(0.2, "The share of queries that no ad suits.")
    novel: float = _setting(0.0, "The share of requests with a word and an ad that were never seen before.")

    clicked: float = _setting(0.05, "The share of requests that get a click.", 0, 0.9)
    ctr: float | None = _setting(None, "Clicks per shown ad, in place of --clicked.", 0, 0.9)
    noise: bool = _setting(False, "Let clicks depend on placement and position alone.")
    price_sigma: float = _setting(0.8, "The standard deviation of the logarithm of bids and prices.", 0, 3)
    window: float = _duration(600.0, "The join window. Every genuine click falls inside it.", 0.01)
    outcomes: float = _setting(0.0, "The chance that a request leads to an outcome event.")
    annoyance: float = _setting(0.0, "The share of outcomes lost from a user who sees only irrelevant ads.")

    drift: float | None = _duration(None, "The time in which popular queries are replaced and tastes swing.", 1)
    turn_at: float | None = _duration(None, "When the queries of every sixth topic turn from bad to good.")
    unseen: float = _setting(0.0, "With --judgments, the share of queries kept for the log's last window.", 0, 0.9)


@dataclass(frozen=True, kw_only=True)
class Faults(_Checked):
    """What goes wrong between the ad server and the log. Faults leave the traffic underneath as it is."""

    duplicates: float = _setting(0.0, "The share of impressions and clicks that are delivered twice.")
    differing: float = _setting(0.0, "The share that are sent again, later and with other content.")
    disorder: float = _duration(0.0, "Each record is delivered up to this long after its time.")
    delayed: float = _setting(0.0, "The share of clicks that are stamped in time but delivered two windows late.")
    late: float = _setting(0.0, "Extra clicks stamped after the window, per genuine click.")
    orphans: float = _setting(0.0, "Extra clicks that name no known request, per genuine click.")
    unbillable: float = _setting(0.0, "Extra clicks that are not billable, per genuine click.")
    malformed: float = _setting(0.0, "Extra records that cannot be read, per request.")
    outage_at: float | None = _duration(None, "When clicks stop being logged.")
    outage: float = _duration(3600.0, "How long that lasts.")
    future_at: float | None = _duration(None, "When one extra impression arrives that is dated a year ahead.")
