"""Judgments as ranked sets of ads, one for each query. Nothing here depends on the order of the file's rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, isnan, nan
from statistics import multimode

import numpy as np
from xxhash import xxh3_64_intdigest

from features.ads import AdText
from features.bm25 import bm25
from features.jit import Array
from features.ragged import bounds_of
from features.text import Tokenizer
from stream.errors import SwingError
from stream.events.schema import MAX_ADS
from stream.judgments import Judgments

USUAL_MIN_ADS = 5
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True, eq=False)
class JudgedSets:
    """Query `i` owns the pairs `bounds[i]:bounds[i + 1]`, best score first."""

    queries: list[str]
    bounds: Array
    ads: list[AdText]
    """The distinct ads, in the order of their texts' hashes, which is what breaks ties in a ranking."""
    ad_of: Array
    """Each pair's index into `ads`. The next four are also by pair."""
    scores: Array
    bids: Array
    grades: Array
    names: Array
    by_bm25: bool
    min_ads: int
    queries_left_out: int
    unsure_left_out: int
    sign: int
    """Multiplying `grades` by this gives the file's."""

    def __len__(self) -> int:
        return len(self.queries)

    @property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    @property
    def owners(self) -> Array:
        """Each pair's query."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def ranks(self) -> Array:
        """Each pair's place in its ranking, from 0."""
        return np.arange(len(self.ad_of)) - self.bounds[self.owners]

    @property
    def mean_grades(self) -> Array:
        return np.add.reduceat(self.grades, self.bounds[:-1]) / self.sizes

    @property
    def top_scores(self) -> Array:
        return self.scores[self.bounds[:-1]]


def at_least(grades: Array, bar: float) -> Array:
    """The mean of three grades of 2.33 is 2.33, whatever floating point makes of it."""
    return grades >= bar - _ROUNDING * max(abs(bar), 1)


def judged_sets(judgments: Judgments, tokenizer: Tokenizer, min_ads: int | None = None) -> JudgedSets:
    """Group and rank. An ad that was judged twice for a query gets its mean grade.

    Unless `min_ads` is given, a query needs five judgments if most queries have that many.
    """
    texts = list(zip(judgments.titles, judgments.bid_phrases, judgments.descriptions, strict=True))
    rows: dict[str, dict[tuple[str, str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (query, text) in enumerate(zip(judgments.queries, texts, strict=True)):
        rows[query][text].append(row)
    counts = {query: sum(map(len, judged.values())) for query, judged in rows.items()}
    min_ads = min_ads or (USUAL_MIN_ADS if np.median(list(counts.values())) >= USUAL_MIN_ADS else 1)
    queries = sorted((query for query in rows if counts[query] >= min_ads), key=_hash)
    if not queries:
        raise SwingError(f"no query has {min_ads} or more judged ads")
    if len(rows[largest := max(queries, key=lambda query: len(rows[query]))]) > MAX_ADS:
        raise SwingError(f"the query {largest[:80]!r} has more than {MAX_ADS} judged ads")

    distinct = sorted({text for query in queries for text in rows[query]}, key=lambda text: _hash("\0".join(text)))
    number = {text: index for index, text in enumerate(distinct)}
    sizes = np.array([len(rows[query]) for query in queries])
    owners = np.repeat(np.arange(len(queries)), sizes)
    ad_of = np.array([number[text] for query in queries for text in rows[query]])
    repeats = [same for query in queries for same in rows[query].values()]

    scores = _means(judgments.scores, repeats)
    if by_bm25 := bool(np.isnan(scores).all()):
        documents = [" ".join(distinct[ad]) for ad in ad_of]
        scores = bm25([queries[owner] for owner in owners], documents, tokenizer)
    order = np.lexsort((ad_of, -scores, owners))  # an ad without a score comes last
    scores = np.nan_to_num(scores, nan=np.nanmin(scores))
    names = np.array([min(multimode(judgments.names[row] for row in same)) for same in repeats], object)
    return JudgedSets(
        queries=queries,
        bounds=bounds_of(sizes),
        ads=[AdText(str(index), *text) for index, text in enumerate(distinct)],
        ad_of=ad_of[order],
        scores=scores[order],
        bids=_means(judgments.bids, repeats)[order],
        grades=_means(judgments.grades, repeats)[order],
        names=names[order],
        by_bm25=by_bm25,
        min_ads=min_ads,
        queries_left_out=len(rows) - len(queries),
        unsure_left_out=judgments.unsure,
        sign=judgments.sign,
    )


def _hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def _means(values: Array, groups: Sequence[Sequence[int]]) -> Array:
    listed = values.tolist()
    known = ([listed[row] for row in group if not isnan(listed[row])] for group in groups)
    return np.array([fsum(each) / len(each) if each else nan for each in known])
