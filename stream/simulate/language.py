"""The simulator's words: topics in real English, and as many made-up names as are asked for."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from random import Random

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_ENDINGS = "xnrkt"


@dataclass(frozen=True, slots=True)
class Topic:
    department: int
    traits: list[str]
    words: list[str]


@dataclass(frozen=True, slots=True)
class Product:
    topic: int
    names: list[str]
    """Synonyms, the most usual first."""


@dataclass(frozen=True, slots=True)
class Language:
    """Products are in the order of their topics, and topics in that of their departments."""

    topics: list[Topic]
    products: list[Product]
    offers: list[str]
    buying: list[str]
    asking: list[str]
    common: list[str]
    idle: list[str]


@cache
def language() -> Language:
    tables = tomllib.loads(files("stream.simulate").joinpath("language.toml").read_text("utf-8"))
    phrases = {name: _items(value) for name, value in tables.items() if isinstance(value, str)}
    topics: list[Topic] = []
    products: list[Product] = []
    for department, table in enumerate(value for value in tables.values() if isinstance(value, dict)):
        for topic in table.values():
            products += [Product(len(topics), names.split("/")) for names in _items(topic["products"])]
            topics.append(Topic(department, _items(topic["traits"]), _items(topic["words"])))
    return Language(topics, products, **phrases)


def _items(text: str) -> list[str]:
    return [" ".join(item.split()) for item in text.split(",")]


def made_up(number: int) -> str:
    """A pronounceable word, different for every number.

    >>> made_up(0), made_up(1)
    ('bagix', 'gizon')
    """
    rest, letters, shift = number + len(_SYLLABLES), "", 0
    while rest:
        rest, digit = divmod(rest, len(_SYLLABLES))
        shift = (shift * 3 + digit * 17) % len(_SYLLABLES)  # so that neighbouring numbers do not look alike
        letters += _SYLLABLES[shift]
    return letters + _ENDINGS[number % len(_ENDINGS)]


def misspelt(text: str, random: Random) -> str:
    """`text` with one letter of its longest word dropped, doubled or swapped with the next."""
    word = max(text.split(), key=len)
    if len(word) < 4:
        return text
    at = random.randrange(1, len(word) - 1)
    slip = random.choice((word[at + 1], word[at] * 2 + word[at + 1], word[at + 1] + word[at]))
    return text.replace(word, word[:at] + slip + word[at + 2 :], 1)
