"""What the simulator needs from a source of queries and ranked ads."""

from dataclasses import dataclass
from typing import Protocol

from numpy.random import Generator

from features.jit import Array
from stream.simulate.records import Ad


@dataclass(frozen=True, slots=True)
class Rankings:
    """A block of requests. The matrices have a row per request and a column per rank."""

    queries: Array
    """Each request's index into the market's queries."""
    groups: Array
    """What kind of query each is, for the truth file."""
    counts: Array
    """How many columns of each row are real."""
    ads: Array
    scores: Array
    sources: Array
    relevance: Array
    """Hidden, from 0 to 1."""
    appeal: Array
    """Hidden. The click chance is proportional to it."""


class Market(Protocol):
    ads: list[Ad]
    worth: Array
    """Each ad's usual bid, as a standard normal deviate."""
    plain: bool
    """Whether clicks depend on appeal over rank alone, with no effect of placement, user, device or price."""

    def rank(self, random: Generator, numbers: Array, elapsed_s: Array) -> Rankings:
        """Draw the requests with these serial numbers, made at these times."""

    def query(self, index: int) -> str: ...

    def page(self, index: int) -> str: ...
