"""Okapi BM25 over a fixed collection, for data that comes without a ranker's scores."""

from collections import Counter
from collections.abc import Sequence
from math import log

import numpy as np

from features.jit import Array
from features.text import Tokenizer

K1, B = 1.2, 0.75


def bm25(queries: Sequence[str], documents: Sequence[str], tokenizer: Tokenizer) -> Array:
    """The score of each query against the document beside it. The distinct documents are the collection.

    >>> bm25(["ski wax", "ski wax"], ["Ski wax", "Sofa bed"], Tokenizer()).round(3).tolist()
    [1.386, 0.0]
    """
    terms = {document: Counter(tokenizer.words(document)) for document in set(documents)}
    asked = {query: dict.fromkeys(tokenizer.words(query)) for query in set(queries)}
    having = Counter(term for counts in terms.values() for term in counts)
    idf = {term: log(1 + (len(terms) - count + 0.5) / (count + 0.5)) for term, count in having.items()}
    mean_length = sum(counts.total() for counts in terms.values()) / max(1, len(terms)) or 1

    def score(query: str, document: str) -> float:
        counts = terms[document]
        damping = K1 * (1 - B + B * counts.total() / mean_length)
        return sum(
            idf[term] * counts[term] * (K1 + 1) / (counts[term] + damping) for term in asked[query] if term in counts
        )

    return np.fromiter(map(score, queries, documents), float, len(queries))
