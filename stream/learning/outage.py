"""Notices when clicks stop or collapse, so that a broken pipe is not learned as a lack of interest."""

from dataclasses import dataclass
from math import log

COLLAPSE = 0.3
"""The share of the usual clicks that the test looks for."""
SUSPECT, ALARM = 3.0, 20.0
"""Log-likelihood ratios. With no clicks at all, the alarm comes after about 29 missing ones."""
MIN_CLICKS = 100
USUAL_CLICKS = 1000
NEW_NORMAL_US = 6 * 3600 * 10**6
"""Fewer clicks for this long are real, so long as there are some."""
MILD = 0.4
"""A fall to more than this share is real as soon as it is measured. The test alone would also pause at a half."""


@dataclass(slots=True)
class ClickWatch:
    """A CUSUM test of clicked requests against those that the model expects."""

    clicks: float = 0.0
    expected: float = 0.0
    evidence: float = 0.0
    """For a collapse; while paused, for a recovery."""
    paused_since_us: int | None = None
    paused_clicks: float = 0.0
    paused_expected: float = 0.0
    pauses: int = 0

    @property
    def paused(self) -> bool:
        return self.paused_since_us is not None

    @property
    def suspicious(self) -> bool:
        return not self.paused and self.evidence > SUSPECT

    def add(self, clicks: float, expected: float, now_us: int) -> None:
        usual = expected * self.clicks / self.expected if self.clicks >= MIN_CLICKS else 0.0
        for_collapse = usual * (1 - COLLAPSE) + clicks * log(COLLAPSE)
        self.evidence = max(0.0, self.evidence + (-for_collapse if self.paused else for_collapse))
        if self.paused_since_us is not None:
            self.paused_clicks += clicks
            self.paused_expected += expected
            mild = self.paused_clicks * self.expected > MILD * self.paused_expected * self.clicks
            if (mild or now_us - self.paused_since_us >= NEW_NORMAL_US) and self.paused_clicks >= MIN_CLICKS and clicks:
                self.clicks, self.expected = self.paused_clicks, self.paused_expected
            elif self.evidence < ALARM:
                return
            self.paused_since_us, self.evidence = None, 0.0
        elif self.evidence >= ALARM:
            self.paused_since_us, self.pauses = now_us, self.pauses + 1
            self.evidence = self.paused_clicks = self.paused_expected = 0.0
        elif not self.suspicious:
            fade = 1 - min(clicks / USUAL_CLICKS, 0.5)
            self.clicks, self.expected = self.clicks * fade + clicks, self.expected * fade + expected
