"""The kinds of panel that the dashboards use, and the frame around them."""

from collections.abc import Mapping, Sequence
from itertools import count
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeAlias

from grafana_foundation_sdk.builders import bargauge, common, dashboard, heatmap, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SHARE, NUMBER, SECONDS, PER_SECOND, BYTES = "percentunit", "short", "s", "cps", "bytes"
GOOD, DOUBTFUL, BAD, PLAIN = "green", "orange", "red", "text"
WINDOWS = ("1m", "5m", "15m", "1h", "6h", "1d")

Panel: TypeAlias = stat.Panel | timeseries.Panel | bargauge.Panel | heatmap.Panel | table.Panel
Colours: TypeAlias = Sequence[str | float]
"""Colours, with the values at which they change between them: `(BAD, 0.9, GOOD)`."""

_SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="${datasource}")


class Band(NamedTuple):
    """A line with its interval shaded. Each part but `name` and `colour` is a query."""

    name: str
    colour: str
    value: str
    low: str
    high: str


def number(
    title: str, description: str, unit: str, query: str, colours: Colours = (PLAIN,), *, missing: str = "no data"
) -> stat.Panel:
    panel = _described(stat.Panel(), title, description, unit).span(4).height(4).no_value(missing)
    return (
        panel.targets(_targets({title: query}, instant=True))
        .reduce_options(_last())
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .color_mode(kinds.BigValueColorMode.VALUE)
        .thresholds(_thresholds(colours))
    )


def state(title: str, description: str, query: str, states: Sequence[tuple[str, str]]) -> stat.Panel:
    """`states` has the words and the colour for the values 0, 1 and so on."""
    words = {str(value): models.ValueMappingResult(text, colour) for value, (text, colour) in enumerate(states)}
    return number(title, description, "none", query).mappings([models.ValueMap(words)])


def lines(
    title: str, description: str, unit: str, queries: Mapping[str, str], *, span: int = 8, mark: float | None = None
) -> timeseries.Panel:
    """`queries` are by legend. `mark` is a value to draw a dashed line at."""
    panel = (
        _described(timeseries.Panel(), title, description, unit)
        .span(span)
        .height(8)
        .targets(_targets(queries))
        .show_points(kinds.VisibilityMode.NEVER)
        .legend(common.VizLegendOptions().show_legend(True).display_mode(kinds.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
    )
    if mark is None:
        return panel
    dashed = common.GraphThresholdsStyleConfig().mode(kinds.GraphThresholdsStyleMode.DASHED)
    marked = panel.thresholds(_thresholds(("transparent", mark, PLAIN))).thresholds_style(dashed)
    return marked.axis_soft_min(mark).axis_soft_max(mark)


def bands(title: str, description: str, parts: Sequence[Band], mark: float = 0) -> timeseries.Panel:
    queries: dict[str, str] = {}
    for band in parts:
        queries |= {band.name: band.value, f"{band.name}, low": band.low, f"{band.name}, high": band.high}
    panel = lines(title, description, SHARE, queries, mark=mark)
    for band in parts:
        line = {"color": {"mode": "fixed", "fixedColor": band.colour}}
        edge = line | {"custom.lineWidth": 0, "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False}}
        shade = edge | {"custom.fillBelowTo": f"{band.name}, low", "custom.fillOpacity": 15}
        for name, look in ((band.name, line), (f"{band.name}, low", edge), (f"{band.name}, high", shade)):
            panel.override_by_name(name, _properties(look))
    return panel


def bars(title: str, description: str, unit: str, legend: str, query: str, colours: Colours) -> bargauge.Panel:
    panel = _described(bargauge.Panel(), title, description, unit).span(8).height(8).min(0)
    return (
        panel.targets(_targets({legend: query}, instant=True))
        .reduce_options(_last())
        .orientation(kinds.VizOrientation.HORIZONTAL)
        .display_mode(kinds.BarGaugeDisplayMode.BASIC)
        .thresholds(_thresholds(colours))
    )


def distribution(title: str, description: str, unit: str, buckets: str) -> heatmap.Panel:
    """`buckets` gives cumulative shares by `le`, whose unit is `unit`."""
    panel = _described(heatmap.Panel(), title, description, SHARE).span(8).height(8)
    return (
        panel.targets([target.format(PromQueryFormat.HEATMAP) for target in _targets({"{{le}}": buckets})])
        .calculate(False)
        .color(heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Blues").steps(64))
        .y_axis(heatmap.YAxisConfig().unit(unit))
        .cell_values(heatmap.CellValues().unit(SHARE))
        .max_data_points(120)
    )


def grid(title: str, description: str, label: str, columns: Mapping[str, str]) -> table.Panel:
    """Shares, with a row for each value of `label`. `columns` are queries by heading."""
    headings = {f"Value #{letter}": heading for letter, heading in zip(ascii_uppercase, columns, strict=False)}
    steps: dict[str, Any] = {
        "merge": {},
        "sortBy": {"sort": [{"field": label}]},
        "organize": {"excludeByName": {"Time": True}, "renameByName": headings},
    }
    panel = _described(table.Panel(), title, description, SHARE).span(12).height(9)
    return (
        panel.targets([target.format(PromQueryFormat.TABLE) for target in _targets(columns, instant=True)])
        .transformations([models.DataTransformerConfig(name, options=options) for name, options in steps.items()])
        .override_by_name(label, _properties({"unit": "string"}))
    )


def board(name: str, question: str, window: str, rows: Mapping[str, Sequence[Panel]]) -> dashboard.Dashboard:
    """`window` is how far back "recent" reaches until the viewer changes it."""
    frame = (
        dashboard.Dashboard(f"swing: {name}")
        .uid(f"swing-{name.lower()}")
        .description(question)
        .tags(["swing"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(_link_to_the_others())
        .variables(_variables(window))
    )
    ids = count(1)
    for title, panels in rows.items():
        frame.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            frame.with_panel(panel.id(next(ids)))
    return frame


def _link_to_the_others() -> dashboard.DashboardLink:
    link = dashboard.DashboardLink("swing").type(models.DashboardLinkType.DASHBOARDS).tags(["swing"]).keep_time(True)
    link.build().placement = None  # type: ignore[assignment]  # the SDK's default hides it in a menu
    return link


def _variables(window: str) -> list[Any]:
    options = [models.VariableOption(each == window, each, each) for each in WINDOWS]
    return [
        dashboard.DatasourceVariable("datasource").label("Prometheus").type("prometheus"),
        dashboard.QueryVariable("job")
        .label("Job")
        .datasource(_SOURCE)
        .query("label_values(swing_worker_healthy, job)")
        .current(models.VariableOption(True, "swing", "swing"))
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED),
        dashboard.CustomVariable("window")
        .label("Recent means the last")
        .values(",".join(WINDOWS))
        .options(options)
        .current(options[WINDOWS.index(window)]),
    ]


def _described(panel: Any, title: str, description: str, unit: str) -> Any:
    panel.title(title).description(description).unit(unit).datasource(_SOURCE)
    return panel.decimals(1) if unit == SHARE else panel


def _targets(queries: Mapping[str, str], instant: bool = False) -> list[Any]:
    targets = [
        prometheus.Dataquery().ref_id(letter).legend_format(legend).expr(query)
        for letter, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False)
    ]
    return [target.instant() if instant else target.range() for target in targets]


def _thresholds(colours: Colours) -> dashboard.ThresholdsConfig:
    starts: list[Any] = [None, *colours[1::2]]
    steps = [models.Threshold(start, str(colour)) for start, colour in zip(starts, colours[::2], strict=True)]
    return dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps)


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _properties(values: Mapping[str, object]) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(name, value) for name, value in values.items()]
