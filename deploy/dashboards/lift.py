"""Is it paying?"""

from deploy.dashboards import panels
from deploy.dashboards.panels import BAD, DOUBTFUL, GOOD, PLAIN, SHARE, Band, bands, grid, lines, number, state
from deploy.dashboards.promql import growth, latest, share

COLUMNS = {
    "Adjusted CTR lift": "adjusted_ctr_lift",
    "CTR lift": "ctr_lift",
    "Revenue per ad lift": "revenue_per_impression_lift",
    "Revenue kept": "revenue_kept",
    "Clicks kept": "clicks_kept",
    "Coverage": "coverage",
}
_BOUNDS = ("estimate", "low", "high")
_BUDGET = latest("swing_gate_objective", objective="keep_revenue")
_GAIN = (BAD, -0.0005, PLAIN, 0.0005, GOOD)
_WARMING_UP = "warming up"


def _shadow(figure: str, bound: str = "estimate") -> str:
    return latest(f"swing_shadow_{figure}_ratio", policy="gate", period="after_warm_up", bound=bound)


def _live(figure: str, bound: str = "estimate") -> str:
    """An estimate that has no interval yet is noise, and is left out."""
    value, low = (latest("swing_live_lift_ratio", figure=figure, bound=each) for each in (bound, "low"))
    return f"({value} and {low})" if bound == "estimate" else value


def _compared(title: str, description: str, shadow: str, live: str, *, kept: bool = False) -> panels.Panel:
    """A live figure is a lift. With `kept`, it is shown as a share of the holdout's."""
    parts = [
        Band("shadow, estimated", "blue", *(_shadow(shadow, bound) for bound in _BOUNDS)),
        Band("live, measured", "orange", *(_live(live, bound) + (" + 1" if kept else "") for bound in _BOUNDS)),
    ]
    return bands(title, description, parts, mark=float(kept))


def _recent_shadow(measure: str) -> str:
    """The share of a measure that the gate kept lately."""
    metric = f"swing_shadow_{measure}_total"
    return share(growth(metric, policy="gate"), growth(metric, policy="always"))


def _recent_live(measure: str, per: str) -> str:
    """Treatment over holdout, lately."""
    treatment, holdout = (
        share(growth(f"swing_live_{measure}_total", arm=arm), growth(f"swing_live_{per}_total", arm=arm))
        for arm in ("treatment", "holdout")
    )
    return share(treatment, holdout)


def _recent(title: str, description: str, shadow: str, live: str, mark: float) -> panels.Panel:
    return lines(title, description, SHARE, {"shadow, estimated": shadow, "live, measured": live}, mark=mark)


_PROVEN_GAIN = f"({_shadow('adjusted_ctr_lift', 'low')} > bool 0)"
_PROVEN_LOSS = f"({_shadow('adjusted_ctr_lift', 'high')} < bool 0)"
_CANNOT_TELL = f"({latest('swing_shadow_unknown_ratio')} > bool 0.01)"
_HEADLINE = [
    state(
        "Shown ads are",
        "By the shadow interval of the adjusted CTR lift. Unknown means that over 1% of slates were trimmed with no "
        "logged chance of being shown whole. Bad: that, less relevant, or not proven after days of traffic.",
        f"clamp_max(1 + {_PROVEN_GAIN} - {_PROVEN_LOSS} + 3 * {_CANNOT_TELL}, 3)",
        [("less relevant", BAD), ("not proven better", DOUBTFUL), ("more relevant", GOOD), ("unknown", BAD)],
    ).no_value(_WARMING_UP),
    number(
        "Adjusted CTR lift, shadow",
        "The gain in CTR that is not due to placement or position, since warm-up. Bad: zero or less.",
        SHARE,
        _shadow("adjusted_ctr_lift"),
        _GAIN,
        missing=_WARMING_UP,
    ),
    number(
        "Revenue kept, shadow",
        "Of what always showing earns, since warm-up. Bad: under the budget, which is 97% by default.",
        SHARE,
        _shadow("revenue_kept"),
        missing=_WARMING_UP,
    ),
    number(
        "Coverage, shadow",
        "Requests that still get an ad, since warm-up. Bad: 100%, as the gate then withholds nothing.",
        SHARE,
        _shadow("coverage"),
        missing=_WARMING_UP,
    ),
    number(
        "Adjusted CTR lift, live",
        "Treatment against holdout, shown once it has an interval. Bad: zero or less.",
        SHARE,
        _live("adjusted_ctr"),
        _GAIN,
        missing="not measured",
    ),
    state(
        "Holdout split",
        "Whether the holdout has its share of users. Bad: a mismatch, which makes every live figure unsafe.",
        f"{latest('swing_live_sample_ratio_p_value')} < bool 0.001",
        [("as configured", GOOD), ("mismatch", BAD)],
    ).no_value("not live"),
]
_ALL_TIME = [
    _compared(
        "Adjusted CTR lift",
        "The only lift that shows relevance. Bad: a band that stays across zero, or live far under shadow.",
        "adjusted_ctr_lift",
        "adjusted_ctr",
    ),
    _compared(
        "CTR lift",
        "Clicks per shown ad. Dropping low positions raises it too. Bad: high while the adjusted lift is not.",
        "ctr_lift",
        "ctr",
    ),
    _compared(
        "Revenue per ad lift",
        "It rises as ads are dropped even while total revenue falls. Bad: high while revenue kept is under budget.",
        "revenue_per_impression_lift",
        "revenue_per_impression",
    ),
    _compared(
        "Revenue kept",
        "Live is revenue per user, and needs a great many clicks. Bad: a whole band under the budget.",
        "revenue_kept",
        "revenue_per_user",
        kept=True,
    ),
    _compared(
        "Clicks kept",
        "Live is clicks per user. Bad: no higher than coverage, as the gate then drops average ads.",
        "clicks_kept",
        "clicks_per_user",
        kept=True,
    ),
    _compared(
        "Coverage",
        "Live is a little higher, as some requests bypass the gate. Bad: a steady slide.",
        "coverage",
        "coverage",
        kept=True,
    ),
]
_RECENT = [
    _recent(
        "Recent adjusted CTR lift",
        "No interval: widen the window if it is noisy. Bad: it falls towards zero and stays there.",
        f"{share(_recent_shadow('clicks'), _recent_shadow('expected_clicks'))} - 1",
        f"{_recent_live('clicks', 'expected_clicks')} - 1",
        0,
    ),
    lines(
        "Recent revenue kept",
        "Shadow only: over a short time, a few large prices swamp the live figure. Bad: under the budget for hours.",
        SHARE,
        {"shadow, estimated": _recent_shadow("revenue"), "budget": _BUDGET},
        mark=1,
    ),
    _recent(
        "Recent coverage",
        "Bad: a sudden drop, or live at 100% while shadow is not, as the server is then showing everything.",
        _recent_shadow("covered_requests"),
        _recent_live("covered_requests", "slates"),
        1,
    ),
]
_TABLES = [
    grid(
        "Policies, shadow",
        "Each under the same objective, since warm-up. Bad: the gate does no better than the score threshold.",
        "policy",
        {
            heading: latest(f"swing_shadow_{figure}_ratio", by="policy", period="after_warm_up", bound="estimate")
            for heading, figure in COLUMNS.items()
        },
    ),
    grid(
        "CMS cut-off sweep, shadow",
        "The filter alone at each cut-off. Bad: revenue falls as fast as coverage, as CMS then says nothing.",
        "cutoff",
        {name: latest("swing_shadow_cms_sweep_ratio", by="cutoff", figure=each) for name, each in COLUMNS.items()},
    ),
    grid(
        "Placements, shadow",
        "The gate since warm-up. Bad: one placement bears the whole loss of revenue.",
        "placement",
        {name: latest("swing_shadow_placement_ratio", by="placement", figure=each) for name, each in COLUMNS.items()},
    ),
]
_TOTALS = [
    number(title, f"{what}, exact, warm-up included. Bad: {bad}.", "locale", latest(metric))
    .height(9)
    .decimals(decimals)
    for title, metric, decimals, what, bad in (
        ("Requests", "swing_requests_total", 0, "Impressions used", "fewer than the ad server logged"),
        ("Clicks", "swing_clicks_total", 0, "Clicks joined", "fewer than billing counts"),
        ("Revenue", "swing_revenue_total", 2, "Their prices", "with rejected revenue, it differs from billing"),
    )
]

LIFT = panels.board(
    "Lift",
    "Is it paying?",
    "15m",
    {
        "Is it paying?": _HEADLINE,
        "All time, with 95% intervals: shadow against live": _ALL_TIME,
        "Recent": _RECENT,
        "In detail, all time": [*_TABLES, *_TOTALS],
    },
)
