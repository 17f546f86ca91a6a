"""The one look of results on a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table


def plain_console(stderr: bool) -> Console:
    """It reads no markup, since it prints users' text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def compact_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
