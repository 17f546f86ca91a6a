"""Names of columns and fields, compared whatever their case and spacing."""

import re
from collections.abc import Sequence
from functools import lru_cache

from stream.inputs.spelling import Ambiguous

_SPACING = re.compile(r"[\s_.\ufeff-]+")


@lru_cache(4096)
def name_key(name: str) -> str:
    """
    >>> name_key("Request ID") == name_key("requestId") == name_key("request_id")
    True
    """
    return _SPACING.sub("", name).casefold()


def find_name(name: str, names: Sequence[str]) -> int | None:
    """Where `name` is among `names`. The exact spelling wins over others."""
    key = name_key(name)
    alike = [index for index, other in enumerate(names) if name_key(other) == key]
    found = [index for index in alike if names[index] == name] or alike
    if len(found) > 1:
        raise Ambiguous(f"{' and '.join(repr(names[index]) for index in found[:2])} could both be {name}: rename one")
    return found[0] if found else None
