"""Table 1 of the swing paper, straight from its formulas, with words and dicts."""

from collections import Counter
from itertools import combinations
from math import log2, sqrt
from statistics import fmean, pstdev

import numpy as np

from features.text import Tokenizer

words = Tokenizer().words
FIELDS = ("title", "description", "bid_phrase")


def field(ad, name):
    return words(ad.get(name) or "") if name in FIELDS else [word for each in FIELDS for word in field(ad, each)]


def shares(counts):
    return {item: count / sum(counts.values()) for item, count in counts.items()}


def models(ad):
    """P(z | ad) for each kind of item."""
    counts = {"title": Counter(field(ad, "title")), "description": Counter(field(ad, "description"))}
    return {kind: shares(each) for kind, each in (counts | {"class": ad.get("categories") or {}}).items()}


def share(part, whole):
    return part / whole if whole else 0.0


class Reference:
    def __init__(self, ads, queries, translate):
        """`translate(source, target)` is the translation table."""
        self.ads = [ad for ad in ads if field(ad, "whole") or ad.get("categories")]
        self.queries = [set(words(query)) for query in queries if words(query)]
        self.translate = translate
        self.background = {kind: Counter(word for ad in ads for word in field(ad, kind)) for kind in FIELDS[:2]}
        self.background["class"] = sum((Counter(models(ad)["class"]) for ad in ads), Counter())
        self.frequencies = Counter(word for ad in ads for word in set(field(ad, "whole")))
        pairs = {pair for query in self.queries for pair in combinations(sorted(query), 2)}
        self.high_chi2 = np.quantile([self.chi2(*pair) for pair in pairs], 0.95) if pairs else 0

    def idf(self, word):
        return log2((len(self.ads) + 1) / (self.frequencies[word] + 0.5))

    def holding(self, *terms):
        return sum(query.issuperset(terms) for query in self.queries)

    def pmi(self, one, other):
        both = self.holding(one, other)
        return log2(both * len(self.queries) / self.holding(one) / self.holding(other)) if both else 0.0

    def chi2(self, one, other):
        a = self.holding(one, other)
        b, c = self.holding(one) - a, self.holding(other) - a
        d = len(self.queries) - a - b - c
        return share(len(self.queries) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))

    def cosine(self, one, other):
        left, right = ({word: count * self.idf(word) for word, count in Counter(text).items()} for text in (one, other))
        norms = sqrt(sum(value**2 for value in left.values()) * sum(value**2 for value in right.values()))
        return share(sum(value * right.get(word, 0) for word, value in left.items()), norms)

    def pair(self, query, is_page, ad):
        terms, whole = set(query), set(field(ad, "whole"))
        keys = sorted(dict.fromkeys(query), key=self.idf, reverse=True)[:50]
        bid = set(field(ad, "bid_phrase") or field(ad, "title"))
        text = set(field(ad, "title") + field(ad, "description"))
        wanted = bid if is_page else terms
        pmis = [self.pmi(key, word) for key in keys for word in bid]
        return {
            "overlap_whole": share(len(terms & whole), len(whole if is_page else terms)),
            "overlap_all": bool(wanted) and wanted <= terms & bid,
            "overlap_some": bool(terms & bid),
            "overlap_none": not terms & bid,
            "overlap_pct": share(len(terms & bid), len(wanted)),
            **{f"cos_{name}": self.cosine(query, field(ad, name)) for name in (*FIELDS, "whole")},
            "trans_prob": share(sum(self.translate(key, word) for key in keys for word in text), len(keys) * len(text)),
            "trans_prop": share(sum(any(self.translate(key, word) for word in text) for key in keys), len(keys)),
            "pmi_avg": share(sum(pmis), len(pmis)),
            "pmi_max": max(pmis, default=0),
            "chi2": sum(
                self.holding(key, word) > 0 and self.chi2(key, word) > self.high_chi2 + 1e-9
                for key in keys
                for word in bid
            ),
            "price": ad.get("bid") or 0,
        }

    def features(self, impression):
        is_page = not impression.get("query") and bool(impression.get("page"))
        query = words(impression.get("query") or impression.get("page") or "")
        pairs = [self.pair(query, is_page, ad) for ad in impression["ads"][:100]]
        out = {}
        for depth in (1, 5, 10, 25, 50, 100) if pairs else ():
            ads = impression["ads"][:depth]
            weights = [max(ad.get("score") or 0, 0) for ad in ads]
            weights = weights if any(weights) else [1] * len(ads)
            for name in pairs[0]:
                values = [float(pair[name]) for pair in pairs[:depth]]
                aggregates = {
                    "min": min(values),
                    "max": max(values),
                    "mean": fmean(values),
                    "wmean": fmean(values, weights),
                }
                out |= {f"{name}.{how}@{depth}": value for how, value in aggregates.items()}
            scores = [ad["score"] for ad in ads if ad.get("score") is not None]
            out[f"score_cov@{depth}"] = min(share(pstdev(scores), abs(fmean(scores))), 1000) if scores else 0
            for kind in self.background:
                out[f"entropy_{kind}@{depth}"], out[f"clarity_{kind}@{depth}"] = self.cohesion(kind, ads, weights)
        return out

    def cohesion(self, kind, ads, weights):
        mass = Counter()
        for ad, weight in zip(ads, weights, strict=True):
            mass.update({item: weight * value for item, value in models(ad)[kind].items() if weight})
        theta, total = shares(mass), sum(self.background[kind].values())
        clarity = (
            sum(p * log2(p * max(total, 1) / (self.background[kind][item] or 0.5)) for item, p in theta.items())
            if total
            else 0
        )
        return -sum(p * log2(p) for p in theta.values()), clarity
