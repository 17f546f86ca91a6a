"""How long after its request a click comes, however far outside the window that is."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from features.jit import Array
from stream.events.blocks import CLICK
from stream.join import SKEW_US

SAMPLE_CLICKS = 100_000
WINDOWS_S = {"1m": 60, "2m": 120, "5m": 300, "10m": 600, "20m": 1200, "30m": 1800, "1h": 3600, "6h": 21600, "1d": 86400}
WINDOW_HOLDS = 0.99


@dataclass(frozen=True, slots=True)
class Delays:
    median_s: float
    p90_s: float
    p99_s: float
    before_request: float
    """The share that is too early to join."""
    after_window: float
    suggested_window: str | None
    """None where the delays give nothing to go by."""


class DelayMeter:
    """Holds a sample of the clicks, chosen by request, and finds for each the nearest impression of its request."""

    def __init__(self, clicks: Iterable[Array]) -> None:
        self._clicks, highest = np.zeros(0, CLICK), np.iinfo(np.uint64).max
        for block in clicks:
            self._clicks = np.concatenate([self._clicks, block[block["request"] <= highest]])
            if len(self._clicks) > SAMPLE_CLICKS:
                self._clicks = self._clicks[np.argsort(self._clicks["request"], kind="stable")[: SAMPLE_CLICKS // 2]]
                highest = self._clicks["request"][-1]
        self._clicks = self._clicks[np.argsort(self._clicks["request"], kind="stable")]
        self._requests = np.ascontiguousarray(self._clicks["request"])
        self._delays_s = np.full(len(self._clicks), np.inf)

    def see(self, requests: Array) -> None:
        starts, stops = (np.searchsorted(self._requests, requests["request"], side) for side in ("left", "right"))
        for row in np.flatnonzero(stops > starts).tolist():
            own = np.s_[starts[row] : stops[row]]
            delays_s, known_s = (self._clicks["ts_us"][own] - requests["ts_us"][row]) / 1e6, self._delays_s[own]
            self._delays_s[own] = np.where(abs(delays_s) < abs(known_s), delays_s, known_s)

    def result(self, window_s: float) -> Delays | None:
        delays_s = self._delays_s[np.isfinite(self._delays_s)]
        if not len(delays_s):
            return None
        median_s, p90_s, p99_s = np.quantile(delays_s, [0.5, 0.9, WINDOW_HOLDS], method="higher").tolist()
        suggested = next((name for name, seconds in WINDOWS_S.items() if 0 < p99_s <= seconds), None)
        early, late = np.mean(delays_s < -SKEW_US / 1e6), np.mean(delays_s > window_s)
        return Delays(median_s, p90_s, p99_s, float(early), float(late), suggested)
