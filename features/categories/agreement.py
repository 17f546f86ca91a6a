"""Whether the log's queries and its ads are categorised in one taxonomy.

One pair cannot tell: another taxonomy looks like another topic. But a ranker finds some ad on the query's topic for
most requests, so in one taxonomy the two sides often meet, and in two they hardly ever do.
"""

import numpy as np

from features.jit import Array, Row, inline, kernel

_REQUESTS, _MET = range(2)
_MIN_REQUESTS = 50
_MAX_REQUESTS = 100_000
"""The counts halve here, so that they follow a change of taxonomy."""
_MIN_SHARE = 0.05


def no_agreement() -> Array:
    """Counts of the requests with logged categories on both sides, and of those in which the sides met."""
    return np.zeros(2)


def add_agreement(agreement: Array, more: Array) -> None:
    agreement += more
    if agreement[_REQUESTS] > _MAX_REQUESTS:
        agreement /= 2


def taxonomies_differ(agreement: Array) -> bool:
    return bool(agreement[_REQUESTS] >= _MIN_REQUESTS and agreement[_MET] < _MIN_SHARE * agreement[_REQUESTS])


@kernel
def count_agreement(queries: Array, bounds: Array, ad_rows: Array, ads: Array, agreement: Array) -> None:
    """`queries` and `ads` are `TOPICS` rows. A request's candidates lie between two of `bounds` in `ad_rows`."""
    for index in range(len(queries)):
        given = met = False
        for at in range(bounds[index], bounds[index + 1] if queries[index].given else 0):
            if ads[ad_rows[at]].given and not met:
                given, met = True, _meet(queries[index], ads[ad_rows[at]])
        agreement[_REQUESTS] += given
        agreement[_MET] += met


@inline
def _meet(query: Row, ad: Row) -> bool:
    """They share two nodes, or one that is the top category of either. Taxonomies share a mere root by chance."""
    shared = 0
    for own in query.nodes:
        for other in ad.nodes:
            if own and own == other:
                shared += 2 if own == query.nodes[0] or own == ad.nodes[0] else 1
    return shared >= 2
