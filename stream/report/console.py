"""The result for a terminal of 80 columns."""

from rich import box
from rich.console import Console
from rich.table import Table

from stream.report.summary import Summary
from stream.report.words import change, counted, listed, money, percent


def show(summary: Summary, stderr: bool = False) -> None:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    console.print(
        f"{counted(summary.requests, 'request')}, {counted(summary.clicks, 'click')}, revenue {money(summary.revenue)}"
    )
    if summary.rejected:
        console.print(f"Not used: {listed(summary.rejected)}")
    if not summary.clicks:
        console.print("WARNING: no click joined an impression, so nothing was learned.", style="bold red")
    table = Table(
        "policy", "coverage", "CTR", "CTR lift", "adjusted", "clicks kept", "revenue kept", box=box.SIMPLE_HEAD
    )
    for name, each in (summary.after_warm_up.policies if summary.after_warm_up.requests else summary.policies).items():
        table.add_row(
            name,
            percent(each.coverage),
            percent(each.ctr, 2),
            change(each.ctr_lift),
            change(each.adjusted_ctr_lift),
            percent(each.clicks_kept),
            percent(each.revenue_kept),
        )
    console.print(table)
