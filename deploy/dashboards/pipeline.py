"""Is it healthy?"""

from deploy.dashboards import panels
from deploy.dashboards.panels import (
    BAD,
    BYTES,
    DOUBTFUL,
    GOOD,
    NUMBER,
    PER_SECOND,
    SECONDS,
    SHARE,
    lines,
    number,
    state,
)
from deploy.dashboards.promql import RECENT, growth, latest, quantile, rate, series, share, speed
from stream.metrics.totals import UNJOINED

_REJECTED = "swing_rejected_records_total"
_CLICKS = growth("swing_clicks_total")
_JOINED = share(_CLICKS, f"{_CLICKS} + sum({growth(_REJECTED, by='reason', reason='=~' + '|'.join(UNJOINED))})")
_DELAY = f"max({series('swing_worker_delay_seconds')})"
_LATENCY = rate("swing_decision_duration_seconds_bucket", by="le, endpoint")


def _events(metric: str) -> str:
    return f"sum by (role) (increase({series(metric)}[{RECENT}]))"


_HEADLINE = [
    number(
        "Healthy workers",
        "Those whose roles all make progress. Bad: fewer than you run.",
        NUMBER,
        f"sum({series('swing_worker_healthy')}) or vector(0)",
        (BAD, 1, GOOD),
    ),
    state(
        "Learner",
        "One worker learns and keeps the totals. Bad: none for more than a minute.",
        f"clamp_max(count({series('swing_learner_commit_timestamp_seconds')}), 1) or vector(0)",
        [("none", BAD), ("present", GOOD)],
    ),
    number(
        "Requests",
        "Counted once their window has closed. Bad: zero, or far from what the ad server sends.",
        PER_SECOND,
        speed("swing_requests_total"),
    ),
    number(
        "Delay beyond the window",
        "How much longer than window and grace the oldest impression has waited. Bad: minutes.",
        SECONDS,
        _DELAY,
        (GOOD, 60, DOUBTFUL, 300, BAD),
    ),
    number(
        "Clicks joined",
        "Recent clicks that found their shown ad in time, repeats aside. Bad: under 90%.",
        SHARE,
        _JOINED,
        (BAD, 0.9, DOUBTFUL, 0.97, GOOD),
        missing="no clicks",
    ),
    state(
        "Decision server",
        "Unless it is deciding, it shows every ad. Bad: any server not deciding after warm-up.",
        f"min({series('swing_serving_state', state='deciding')})",
        [("showing all", DOUBTFUL), ("deciding", GOOD)],
    ).no_value("not running"),
]
_FLOW = [
    lines(
        "Requests by stage",
        "The re-keyer also counts clicks and ads; the others follow a window later. Bad: a later stage stays lower.",
        PER_SECOND,
        {"{{role}}": rate("swing_worker_records_total", by="role")},
    ).min(0),
    lines(
        "Clicks",
        "Joined clicks. Bad: they fall while requests do not.",
        PER_SECOND,
        {"joined": speed("swing_clicks_total")},
    ).min(0),
    lines(
        "Delay beyond the window over time",
        "Bad: it keeps climbing. Add workers, unless clicks have stopped.",
        SECONDS,
        {"delay": _DELAY},
    ).min(0),
]
_JOIN = [
    lines(
        "Share of clicks joined",
        "Bad: a drop, as when a release changes request ids or impressions are lost.",
        SHARE,
        {"joined": _JOINED},
        mark=0.9,
    ).max(1),
    lines(
        "Click delay",
        "From impression to joined click, roughly. Bad: 99% is near the window, which then cuts clicks off.",
        SECONDS,
        {
            name: quantile(rank, growth("swing_click_delay_seconds_bucket", by="le"))
            for name, rank in (("median", 0.5), ("90%", 0.9), ("99%", 0.99))
        },
    ).min(0),
    lines(
        "Rejects by reason",
        "Empty when there are none. Duplicates are harmless. Bad: any other reason climbs.",
        PER_SECOND,
        {"{{reason}}": f"{speed(_REJECTED, by='reason')} and {latest(_REJECTED, by='reason')} > 0"},
    )
    .min(0)
    .no_value("none"),
]
_PROCESSES = [
    lines(
        "Backlog",
        "Kafka offsets that each role has yet to read. Bad: it only grows.",
        NUMBER,
        {"{{role}}": f"sum by (role) ({series('swing_worker_lag_offsets')})"},
        span=6,
    ).min(0),
    lines(
        "Rebalances and failures",
        "Recent ones. A few follow each start or stop of a worker. Bad: they go on without one.",
        NUMBER,
        {
            "{{role}} rebalances": _events("swing_worker_rebalances_total"),
            "{{role}} failures": _events("swing_worker_failures_total"),
        },
        span=6,
    ).min(0),
    lines(
        "Memory",
        "Resident, for each worker and server. Bad: it never levels off.",
        BYTES,
        {"{{service}} {{instance}}": series("process_resident_memory_bytes")},
        span=6,
    ).min(0),
    lines(
        "CPU",
        "As a share of one core. Bad: a process stays near 100%.",
        SHARE,
        {"{{service}} {{instance}}": rate("process_cpu_seconds_total", by="service, instance")},
        span=6,
    ).min(0),
]
_SERVING = [
    lines(
        "Decision latency",
        "For each call, inside the server; a batch holds many requests. Bad: near the ad server's timeout.",
        SECONDS,
        {"{{endpoint}}, median": quantile(0.5, _LATENCY), "{{endpoint}}, 99%": quantile(0.99, _LATENCY)},
    ).min(0),
    lines(
        "Decisions by reason",
        "Only filtered and withheld remove ads. Bad: error, invalid, stale or unknown_ad.",
        PER_SECOND,
        {"{{reason}}": f"{rate('swing_decisions_total', by='reason')} > 0"},
    ).min(0),
    lines(
        "Requests with no logged decision",
        "While the gate is live. Bad: over a percent, as calls time out or the decision is not logged.",
        SHARE,
        {
            "undecided": share(
                f"sum({growth('swing_live_undecided_requests_total', by='arm')})",
                f"sum({growth('swing_live_requests_total', by='arm')})",
            )
        },
        mark=0.01,
    ).min(0),
]

PIPELINE = panels.board(
    "Pipeline",
    "Is it healthy?",
    "1m",
    {"Is it healthy?": _HEADLINE, "Flow": _FLOW, "The join": _JOIN, "Processes": _PROCESSES, "Serving": _SERVING},
)
