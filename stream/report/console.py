"""The result for a terminal of 80 columns."""

from math import isclose
from pathlib import Path

from rich.table import Table

from stream.console.tables import compact_table, plain_console
from stream.console.words import between, change, counted, listed, money, number, percent, printable
from stream.report.findings import Part
from stream.report.summary import Summary

_COLOURS = {"gain": "bold green", "no_clicks": "bold red"}
_HEADINGS = ("coverage", "ads\nshown", "CTR", "CTR\nlift", "adjusted\nlift", "clicks\nkept", "revenue\nkept")
EARLY_COVERAGE = 0.8


def show(summary: Summary, page: Path | None, simulated: bool, stderr: bool) -> None:
    console = plain_console(stderr)
    console.width = min(console.width, 100)
    console.print()
    if simulated:
        console.print("Simulated traffic", style="bold yellow")
    console.print(_totals(summary), style="bold")
    if left_out := {reason: count for reason, count in summary.rejected.items() if reason not in summary.faults}:
        console.print(f"Left out: {listed(left_out)}")
    if summary.faults:
        console.print(f"Rejected: {listed(summary.faults)}")
    for title, table in _tables(summary):
        console.print(f"\n{title}")
        console.print(table)
    answer = summary.answer
    loud = "WARNING: " if answer.verdict == "no_clicks" else ""
    console.print(f"\n{loud}{answer.headline}", style=_COLOURS.get(answer.verdict, "bold yellow"))
    for paragraph in filter(None, [" ".join(answer.sentences), answer.measured, answer.live_test]):
        console.print(f"\n{paragraph}")
    for warning in summary.warnings:
        console.print(f"\nNote: {warning}", style="yellow")
    if page:
        console.print(f"\nReport: {printable(str(page))}", soft_wrap=True)


def _totals(summary: Summary) -> str:
    return (
        f"{counted(summary.records, 'record')}, {counted(summary.requests, 'request')}, "
        f"{counted(summary.clicks, 'click')}, revenue {money(summary.revenue)}"
    )


def _tables(summary: Summary) -> list[tuple[str, Table]]:
    warm, tables = summary.after_warm_up, [_policies(summary)]
    if summary.compared:
        compared = _table("gate with", "coverage", "adjusted\nlift", "95%\ninterval", "clicks\nkept", "revenue\nkept")
        _add_gate(compared, "these settings", warm)
        for name, findings in summary.compared.items():
            _add_gate(compared, printable(name).replace(",", ", "), findings.after_warm_up)
        tables.append(("Settings side by side, each after its own warm-up:", compared))
    if judged := {name: each for name, each in summary.models.items() if each.requests}:
        models = _table("model", "AUC", "normalized entropy", "calibration")
        for name, model in judged.items():
            models.add_row(printable(name), *map(number, (model.auc, model.normalized_entropy, model.calibration)))
        tables.append(("Click models, each request scored before it was learned:", models))
    return tables


def _policies(summary: Summary) -> tuple[str, Table]:
    """In warm-up every policy keeps everything, so a log that ends there is shown at equal coverage if it can be."""
    warm, setup = summary.after_warm_up, summary.setup
    early = {
        name: point
        for name, points in summary.curves.by_coverage.items()
        for point in points
        if point.clicks and isclose(point.coverage or 0, EARLY_COVERAGE)
    }
    if warm.requests:
        scope = f"at {setup.objective} = {setup.target:g}, on {counted(warm.requests, 'ad set')} after warm-up"
    else:
        scope = "during warm-up, at equal coverage and without intervals" if early else "on a log that is all warm-up"
    table = _table("policy", *_HEADINGS)
    for name, each in (warm.policies if warm.requests else early or summary.policies).items():
        shown = percent(each.coverage), number(each.ads_shown, 0), percent(each.ctr, 2)
        lifts = change(each.ctr_lift), change(each.adjusted_ctr_lift)
        kept = percent(each.clicks_kept), percent(each.revenue_kept)
        table.add_row(name, *shown, *lifts, *kept, style="bold" if name == "gate" else "")
    return f"Shadow estimates {scope}:", table


def _add_gate(table: Table, name: str, part: Part) -> None:
    gate, interval = part.policies["gate"], between(part.intervals["gate"].adjusted_ctr_lift, change)
    kept = percent(gate.clicks_kept), percent(gate.revenue_kept)
    table.add_row(name, percent(gate.coverage), change(gate.adjusted_ctr_lift), interval, *kept)


def _table(first: str, *headings: str) -> Table:
    table = compact_table()
    table.add_column(first, overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table
