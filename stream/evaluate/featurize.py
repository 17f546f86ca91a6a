"""The product's own features for judged sets. The statistics behind them come from text alone, never from grades."""

from dataclasses import dataclass

import numpy as np

from features import columns
from features.extractor import Extractor, Requests
from features.jit import Array
from features.kernels.aggregate import write_slate
from features.statistics.bundle import Statistics
from stream.evaluate.sets import JudgedSets
from stream.events.blocks import SLOT
from stream.pipeline.bare import bare_requests

SLATE = 5
"""How many of a query's best ads count as shown."""


@dataclass(frozen=True, slots=True, eq=False)
class Features:
    rows: Array
    """For each query, all of `columns.NAMES`."""
    pairs: Array
    """For each pair, a `columns.PAIR`."""


def featurize(sets: JudgedSets, extractor: Extractor, statistics: Statistics) -> Features:
    """`extractor` must be new. The ads join the corpus, and the queries the query log, of a copy of `statistics`.

    There are no clicks to learn translations from, so each query's best ranked ad stands in for one.
    """
    statistics = statistics.snapshot()
    extractor.ads.add(sets.ads)
    statistics.add_ads(extractor.new_ads(np.arange(len(sets.ads))))
    batch = _requests(sets)
    statistics.add(extractor.observe(batch, extractor.extract(batch, statistics), statistics, sets.ranks == 0))
    extracted = extractor.extract(batch, statistics.snapshot())
    shown = np.ones(SLATE, bool)
    for row, start, size in zip(extracted.rows, sets.bounds, sets.sizes, strict=False):
        write_slate(extracted.pairs[start : start + min(size, SLATE)], shown, row)
    return Features(extracted.rows, extracted.pairs.view(columns.PAIR)[:, 0])


def _requests(sets: JudgedSets) -> Requests:
    """Every ad is planned, so that each gets its pair features."""
    batch, slots = bare_requests(sets.queries), np.zeros(len(sets.ad_of), SLOT)
    batch.requests["ads"] = batch.requests["planned"] = sets.sizes
    slots["ad"], slots["score"], slots["bid"], slots["planned"] = sets.ad_of, sets.scores, sets.bids, sets.ranks + 1
    return batch._replace(slots=slots, ad_rows=sets.ad_of)
