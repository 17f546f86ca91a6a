"""Requests that come from no impression, for work ahead of time."""

from collections.abc import Sequence

import numpy as np

from features.extractor import CONTEXT_ENTRIES, Requests
from stream.events.blocks import REQUEST, SLOT


def bare_requests(queries: Sequence[str]) -> Requests:
    """Requests with a query and nothing else."""
    count, no_rows = len(queries), np.zeros(0, np.int64)
    contexts = np.zeros((count, CONTEXT_ENTRIES), np.uint64)
    return Requests(np.zeros(count, REQUEST), queries, [None] * count, contexts, np.zeros(0, SLOT), no_rows)
