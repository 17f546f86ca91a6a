"""Small blocks of examples, written out or drawn."""

import numpy as np

from benchmarks.intervals import TERMS, examples_of
from stream.examples import EXAMPLE, SLATE_AD
from stream.lift.ledger import Ledger
from stream.policy.curves import curves_of

EVERY_POLICY = 0b111111
MINUTE_US = 60 * 10**6


def users(count, seed=0):
    return np.random.default_rng(seed).integers(2**64, size=count, dtype=np.uint64)


def block(user, kept=EVERY_POLICY, comparisons=("",), price=1.0, **columns):
    """Requests for one ad each. `columns` are those of `EXAMPLE`."""
    requests, ads = np.zeros(len(user), EXAMPLE), np.zeros(len(user), SLATE_AD)
    usual = {"user": user, "planned": 1, "shown": 1, "p_show": 1, "weight": 1, "has_user": True}
    for name, values in (usual | columns).items():
        requests[name] = values
    ads["clicked"], ads["price"] = requests["clicks"], price
    requests["revenue"] = requests["clicks"] * price
    return examples_of(requests, ads, kept, comparisons)


def ledger_of(*blocks, terms=TERMS):
    ledger = Ledger()
    for examples in blocks:
        expected = np.full(len(examples.ads), 0.125)
        ledger.add(examples, np.zeros(len(examples), np.int64), expected, curves_of(examples, expected), terms)
    return ledger
