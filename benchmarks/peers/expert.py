"""What an expert would put together without a compiler: orjson, numpy over cached ads, and Vowpal Wabbit."""

from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from vowpalwabbit import Workspace

from benchmarks.peers.backtest import START_LOG_ODDS, Backtest, Result, shown_ids
from benchmarks.peers.corpus import Ad, Corpus, Memo, Query
from benchmarks.peers.names import DEPTHS, MIN_WEIGHT, NAMES, PER_AD
from benchmarks.peers.vw_native import LOGISTIC, anonymous

# An ad has a row for each of its terms and categories. These columns meet the query's columns of the same number.
IN_WHOLE, IN_BID, COS_TITLE, COS_WHOLE, TRANSLATION, CMS, COLUMNS = 0, 1, 2, 5, 6, 7, 8


def replay(path: Path, window_s: float = 600) -> Result:
    return Backtest(Expert(), window_s).run(path, orjson.loads)


class _AdArrays(NamedTuple):
    """`summary` has the lengths of `rows`, `model_items` and `bid_terms`; the counts of all terms, bid terms and copy
    terms, each at least 1; and each model's mean log background chance."""

    items: np.ndarray
    rows: np.ndarray
    model_items: np.ndarray
    """Three times an item's id, plus 0 in the title's model, 1 in the description's and 2 in that of classes."""
    model_shares: np.ndarray
    bid_terms: tuple
    summary: np.ndarray


class _QueryArrays(NamedTuple):
    items: np.ndarray
    rows: np.ndarray
    sources: np.ndarray


class Expert:
    def __init__(self) -> None:
        self.corpus = Corpus()
        self._vw = Workspace(f"{LOGISTIC} --link logistic --learning_rate 0.15")
        next_id = count(1).__next__  # item 0 pads, so that no ad is without rows
        self._ids = Memo(lambda _: next_id())
        self._ads, self._queries = Memo(self._ad_arrays), Memo(self._query_arrays)
        self.corpus.caches += [self._ads, self._queries]
        self._query_row, self._slot = np.zeros(0, np.intp), np.zeros(0, np.intp)

    def score(self, request: dict, query: Query, ads: list[Ad]) -> tuple[str, float]:
        values = anonymous(self.set_features(query, ads, request["ads"]))
        placement = (request.get("placement") or "").encode().hex()  # as a name, it may not hold `|`, `:` or a space
        example = f"1 {START_LOG_ODDS} |f {values} |s p{placement} shown={len(shown_ids(request))}"
        return example, self._vw.predict(f"-1 {example}")  # the offset needs a label before it, which `predict` ignores

    def learn(self, example: str, clicked: bool) -> None:
        self._vw.learn(f"{1 if clicked else -1} {example}")

    def set_features(self, query: Query, ads: list[Ad], candidates: list[dict]) -> np.ndarray:
        """The values of `NAMES`."""
        if not ads:
            return np.zeros(len(NAMES))
        candidates = candidates[: DEPTHS[-1]]
        parts = _AdArrays(*zip(*map(self._ads.__getitem__, ads[: DEPTHS[-1]]), strict=True))
        asked, summary = self._queries[query], np.array(parts.summary)
        if len(self._query_row) <= len(self._ids):
            self._query_row, self._slot = (
                np.zeros(2 * len(self._ids) + 2, np.intp),
                np.zeros(6 * len(self._ids) + 6, np.intp),
            )
        lengths = summary[:, :3].astype(np.intp)
        weights = np.maximum([each.get("score") or 0 for each in candidates], MIN_WEIGHT)
        per_ad = self._ad_features(query, asked, parts, summary, lengths.cumsum(axis=0) - lengths)
        per_ad[:, -2] = [each.get("bid") or 0 for each in candidates]

        within, band, starts, repeat = _BANDS[len(candidates)]
        sizes, weighted = within.sum(axis=1, keepdims=True), within * weights
        totals = weighted.sum(axis=1, keepdims=True)
        weighted /= totals
        entropy = self._entropies(parts, lengths[:, 1], weights, band, totals)
        columns = (
            np.minimum.accumulate(np.minimum.reduceat(per_ad, starts)),
            np.maximum.accumulate(np.maximum.reduceat(per_ad, starts)),
            within @ per_ad / sizes,
            weighted @ per_ad,
            np.sqrt(np.maximum(0, sizes * (weighted * weighted).sum(axis=1, keepdims=True) - 1)),
            entropy,
            -entropy - weighted @ summary[:, 6:],
        )
        return np.concatenate(columns, axis=1)[repeat].ravel()

    def _ad_features(
        self, query: Query, asked: _QueryArrays, parts: _AdArrays, summary: np.ndarray, starts: np.ndarray
    ) -> np.ndarray:
        self._query_row[asked.items] = np.arange(len(asked.items))
        matched, rows = self._query_row[np.concatenate(parts.items)], np.concatenate(parts.rows)
        self._query_row[asked.items] = 0
        sums = np.add.reduceat(rows * asked.rows.take(matched, axis=0), starts[:, 0])
        sources = np.bitwise_or.reduceat(asked.sources[matched] * (rows[:, TRANSLATION] > 0), starts[:, 0])
        triples = chain.from_iterable(map(query.association.__getitem__, chain.from_iterable(parts.bid_terms)))
        association = np.fromiter(triples, float).reshape(-1, 3)
        associated = np.add.reduceat(association, starts[:, 2])

        keys, in_bid = len(query.key_terms) or 1, sums[:, IN_BID]
        whole, bid_size = (summary[:, 3], summary[:, 4]) if query.is_page else (len(query.terms) or 1,) * 2
        features = np.empty((len(PER_AD), len(sums)))
        features[0], features[4] = sums[:, IN_WHOLE] / whole, in_bid / bid_size
        features[1], features[2], features[3] = in_bid == bid_size, in_bid > 0, in_bid == 0
        features[5:9] = sums[:, COS_TITLE : COS_WHOLE + 1].T
        features[9], features[10] = sums[:, TRANSLATION] / (keys * summary[:, 5]), np.bitwise_count(sources) / keys
        features[11] = associated[:, 0] / (keys * summary[:, 4])
        features[12], features[13] = np.maximum.reduceat(association[:, 1], starts[:, 2]), associated[:, 2]
        features[15] = sums[:, CMS]
        return features.T

    def _entropies(
        self, parts: _AdArrays, lengths: np.ndarray, weights: np.ndarray, band: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        items = np.concatenate(parts.model_items)
        self._slot[items] = np.arange(len(items))  # equal items get one slot, with no sorting
        cells = self._slot[items] + (band * len(items)).repeat(lengths)
        mass = np.bincount(
            cells, np.concatenate(parts.model_shares) * weights.repeat(lengths), len(totals) * len(items)
        )
        used = np.flatnonzero(self._slot[items] == np.arange(len(items)))
        shares = mass.reshape(len(totals), -1).take(used, axis=1).cumsum(axis=0) / totals
        return -(shares * np.log2(shares + 1e-300)) @ _MODEL_OF.take(items[used] % 3, axis=0)

    def _ad_arrays(self, ad: Ad) -> _AdArrays:
        ids, (title, description, bid_phrase, whole) = self._ids, self.corpus.vectors[ad]
        rows = [
            (
                1,
                term in bid_phrase,
                title.get(term, 0),
                description.get(term, 0),
                bid_phrase.get(term, 0),
                weight,
                term in ad.copy_terms,
                0,
            )
            for term, weight in whole.items()
        ]
        rows += [(0,) * CMS + (weight,) for weight in ad.topics.values()]
        model_items = [3 * ids[item] + field for field, model in enumerate(ad.models) for item in model]
        bid_terms = tuple(ad.bid_terms) or (None,)
        counts = [len(terms) or 1 for terms in (ad.terms, ad.bid_terms, ad.copy_terms)]
        backgrounds = [
            sum([share * logs[item] for item, share in model.items()])
            for model, logs in zip(ad.models, self.corpus.log_background, strict=True)
        ]
        return _AdArrays(
            np.array([0, *map(ids.__getitem__, chain(whole, ad.topics))]),
            np.array([(0,) * COLUMNS, *rows], np.float32),
            np.array(model_items, np.intp),
            np.array([share for model in ad.models for share in model.values()], float),
            bid_terms,
            np.array([len(rows) + 1, len(model_items), len(bid_terms), *counts, *backgrounds]),
        )

    def _query_arrays(self, query: Query) -> _QueryArrays:
        """Row 0 is empty, and stands for every item that the query lacks."""
        items = [*query.translations, *(query.terms - query.translations.keys()), *query.topics]
        weights = np.array([query.vector.get(item, 0) for item in items], np.float32)[:, None]
        rows, sources = np.zeros((len(items) + 1, COLUMNS), np.float32), np.zeros(len(items) + 1, np.uint64)
        rows[1:, :COS_TITLE], rows[1:, COS_TITLE : COS_WHOLE + 1] = weights > 0, weights
        if query.translations:
            translated = slice(1, 1 + len(query.translations))
            rows[translated, TRANSLATION], sources[translated] = zip(*query.translations.values(), strict=True)
        rows[len(rows) - len(query.topics) :, CMS] = list(query.topics.values())
        return _QueryArrays(np.array([0, *map(self._ids.__getitem__, items)]), rows, sources)


def _bands(ads: int) -> tuple[np.ndarray, ...]:
    """For the distinct depths of a list of this length: which ads each holds, the first depth to hold each ad, the
    first new ad at each, and the row of each of `DEPTHS`."""
    ends, repeat = np.unique(np.minimum(DEPTHS, ads), return_inverse=True)
    within = (np.arange(ads) < ends[:, None]).astype(float)
    return within, within.argmax(axis=0), np.r_[0, ends[:-1]], repeat


_BANDS = Memo(_bands)
_MODEL_OF = np.eye(3)
