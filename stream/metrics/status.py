"""What one worker process is doing, for its metrics and its health check."""

import time
from collections import Counter
from dataclasses import dataclass, field

ROLES = ("rekeyer", "joiner", "learner")
STALL_S = 120.0
"""A role that has made no progress for this long is unhealthy."""


@dataclass(slots=True)
class RoleStatus:
    partitions: int = 0
    """How many it holds. A learner with none is a standby."""
    lag: int = 0
    """Offsets between its position and the ends of its partitions. For a joiner, blocks that it has not seen yet."""
    restoring: bool = False
    records: int = 0
    """Taken in since the process started: events for a re-keyer, requests for the others."""
    bytes_written: int = 0
    commits: int = 0
    rebalances: int = 0
    failures: int = 0
    """How often it had to start again from its last commit."""
    gaps: int = 0
    """Offsets that had expired before it could read them."""
    progress_at_s: float = field(default_factory=time.time)
    """When it last committed, or saw that it had nothing to do."""
    problem: str = ""
    """The last failure, until there is progress again."""

    def progressed(self) -> None:
        self.progress_at_s, self.problem = time.time(), ""


@dataclass(slots=True)
class Status:
    """Roles write it from their threads, and anyone may read it."""

    roles: dict[str, RoleStatus] = field(default_factory=lambda: {role: RoleStatus() for role in ROLES})
    dead_letters: Counter[str] = field(default_factory=Counter)
    """By reason, since the process started."""
    pending_requests: int = 0
    """Impressions in this worker's partitions that wait for their window to close."""
    delay_s: float = 0.0
    """How long the oldest of them has waited in Kafka beyond window and grace."""
    waiting_for_clicks: bool = False
    """Whether windows are being held open because clicks have stopped."""
    late_clicks: int = 0
    """Joined after their window had been closed."""

    def problems(self, now_s: float) -> list[str]:
        """Why the worker is unhealthy; empty if it is not."""
        return [
            f"{name}: {role.problem or 'no progress'} (last progress {now_s - role.progress_at_s:.0f} s ago)"
            for name, role in self.roles.items()
            if role.problem or now_s - role.progress_at_s > STALL_S
        ]
