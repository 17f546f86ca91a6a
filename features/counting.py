"""Counting the commonest of many items in a few slots, after Misra and Gries."""

from features.jit import Array, inline
from features.lanes import as_bits, highest, load_whole, where
from features.machine import lowest_bit


@inline
def count_item(items: Array, counts: Array, item: int, amount: float) -> None:
    """Add to an item's count. A new item wears down the rarest one, and takes its place with what is left.

    Both arrays are columns of a record.
    """
    known, sizes = as_bits(load_whole(items, 0) == item), load_whole(counts, 0)
    at = lowest_bit(where(known, known, as_bits(sizes == -highest(0 - sizes)))) % len(items)
    left = counts[at] + where(known, amount, -amount)
    items[at], counts[at] = where(left < 0, item, items[at]), abs(left)
