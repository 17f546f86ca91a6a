"""Numbers and users' text, as people read them."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from math import ceil, isnan

MISSING = "n/a"


def percent(share: float | None, digits: int = 1) -> str:
    return MISSING if share is None or isnan(share) else f"{share:.{digits}%}"


def change(lift: float | None) -> str:
    """
    >>> change(0.123), change(-0.00001), change(None)
    ('+12.3%', '+0.0%', 'n/a')
    """
    return MISSING if lift is None else f"{lift:+z.1%}"


def number(value: float | None, digits: int = 3) -> str:
    return MISSING if value is None or isnan(value) else f"{value:z,.{digits}f}"


def money(amount: Decimal | float) -> str:
    return f"{amount:,.2f}" if amount == 0 or amount >= 0.1 else f"{float(amount):.3g}"


def counted(count: float, noun: str) -> str:
    """
    >>> counted(1, "click"), counted(1200, "click")
    ('1 click', '1,200 clicks')
    """
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def listed(counts: Mapping[str, int]) -> str:
    """The largest first."""
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda each: -each[1]))


def printable(text: str, limit: int = 300) -> str:
    r"""Text that cannot move a terminal's cursor, change its colours or turn the line around.

    >>> printable("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:limit])
    return shown + "…" * (len(text) > limit)


def between(interval: tuple[float, float] | None, form: Callable[[float], str]) -> str:
    return MISSING if interval is None else f"{form(interval[0])} to {form(interval[1])}"


def days(count: float) -> str:
    """
    >>> days(0.2), days(3.2), days(900)
    ('under a day', 'about 4 days', 'over a year')
    """
    return "under a day" if count < 1 else "over a year" if count > 365 else f"about {counted(ceil(count), 'day')}"
