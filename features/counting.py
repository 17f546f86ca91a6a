"""Counting the commonest of many items in a few slots, after Misra and Gries."""

from features.jit import Array, inline


@inline
def count_item(items: Array, counts: Array, item: int, amount: float) -> None:
    """Add to an item's count. A new item wears down the rarest one, and takes its place with what is left.

    >>> items, counts = [7, 8], [5.0, 1.0]
    >>> count_item(items, counts, 9, 3.0)
    >>> items, counts
    ([7, 9], [5.0, 2.0])
    """
    rarest = 0
    for at in range(len(items)):
        if items[at] == item:
            counts[at] += amount
            return
        if counts[at] < counts[rarest]:
            rarest = at
    if counts[rarest] < amount:
        items[rarest] = item
    counts[rarest] = abs(counts[rarest] - amount)
