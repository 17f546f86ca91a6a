"""How much time a log covers."""

from dataclasses import dataclass, field

import numpy as np

from features.jit import Array

_MAX_TIMES = 1024
_TRIMMED = 0.02


@dataclass(slots=True, eq=False)
class Period:
    """Keeps the time of every `stride`th request."""

    requests: int = 0
    stride: int = 1
    times_us: list[int] = field(default_factory=list)
    last_us: int = 0

    def add(self, times_us: Array) -> None:
        self.times_us += times_us[-self.requests % self.stride :: self.stride].tolist()
        self.requests += len(times_us)
        self.last_us = int(times_us[-1])
        while len(self.times_us) > _MAX_TIMES:
            self.times_us, self.stride = self.times_us[::2], self.stride * 2

    @property
    def first_us(self) -> int:
        return self.times_us[0]

    @property
    def span_us(self) -> int:
        """From the pace of all but the first and last requests, so that wild timestamps do not stretch it."""
        early_us, late_us = np.quantile(self.times_us, [_TRIMMED, 1 - _TRIMMED])
        return round((late_us - early_us) / (1 - 2 * _TRIMMED))
