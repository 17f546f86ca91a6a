"""The ads and queries of a made-up world, each with the hidden meaning that its text only hints at."""

from dataclasses import dataclass
from random import Random

import numpy as np

from features.jit import Array
from stream.simulate.language import language, made_up, misspelt
from stream.simulate.records import Ad
from stream.simulate.settings import Traffic

NONE = -1
MEANING = np.dtype([(name, "i4") for name in ("department", "topic", "product", "brand", "trait")], align=True)
_NO_MEANING = (NONE,) * len(MEANING.names or ())


@dataclass(frozen=True, slots=True)
class Catalogue:
    """Ads in the order of their products, so that a product, topic or department is a range."""

    ads: list[Ad]
    meanings: Array
    models: list[str]


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    meaning: tuple[int, ...]
    group: str
    """`shopping`, `misspelt`, `asking` (about a product, with little wish to buy) or `no_good_ad`."""


def make_catalogue(traffic: Traffic) -> Catalogue:
    random, words = Random(f"ads {traffic.seed}"), language()
    demand = [random.lognormvariate(0, 0.9) for _ in words.products]
    brands_per_topic = max(1, min(traffic.names // 4, traffic.ads // 10) // len(words.topics))
    ads, meanings, models = [], [], []
    for number, product in enumerate(sorted(random.choices(range(len(demand)), demand, k=traffic.ads))):
        topic = words.products[product].topic
        brand = topic + len(words.topics) * int(brands_per_topic * random.random() ** 2)
        trait = random.randrange(len(words.topics[topic].traits))
        models.append(made_up(random.randrange(traffic.names // 4, traffic.names)))
        meanings.append((words.topics[topic].department, topic, product, brand, trait))
        ads.append(_write_ad(f"a{number}", product, made_up(brand), trait, models[-1], random))
    return Catalogue(ads, np.array(meanings, MEANING), models)


def _write_ad(ad_id: str, product: int, brand: str, trait: int, model: str, random: Random) -> Ad:
    words = language()
    names, topic = words.products[product].names, words.topics[words.products[product].topic]
    name, quality = _usual(names, random), topic.traits[trait]
    title = random.choice((f"{brand} {quality} {name}", f"{brand} {model} {name}", f"{quality} {name} by {brand}"))
    first, second, third = random.sample(topic.words, 3)
    offer = random.choice(words.offers)
    description = random.choice(
        (
            f"{offer}. The {model} range: {quality} {_usual(names, random)} for {first} and {second}.",
            f"All about {first}, {second} and {third}. {offer} at {brand.title()}.",
            f"{offer}. {random.choice(words.offers)}. Discover {brand.title()} {model}.",
        )
    )
    prose = random.sample(topic.words, 5) + random.sample(words.common, 12) + names + topic.traits[:2]
    random.shuffle(prose)
    bid_phrase = random.choice((name, name, f"{quality} {name}", f"{random.choice(words.buying)} {name}"))
    return Ad(ad_id, title.title(), description, bid_phrase, brand, f"{title}. {' '.join(prose)}.")


def make_query(index: int, traffic: Traffic, catalogue: Catalogue) -> Query:
    """The query with this popularity rank. Rarer queries are longer."""
    random, words = Random(index << 64 | traffic.seed), language()
    detail = min(0.6, 0.06 * np.log1p(index))
    # Golden-ratio steps spread the bad queries evenly, so that their share holds among the few most popular too.
    if (0.5 + index * 0.6180339887) % 1 < traffic.no_good_ad:
        name = made_up(random.randrange(traffic.names))
        text = random.choice(words.idle)
        if random.random() < 1.4 * detail:
            text = random.choice((f"{text} {name}", f"{text} {random.choice(words.common)}", f"{name} biography"))
        return Query(text, _NO_MEANING, "no_good_ad")
    like = random.randrange(traffic.ads)
    department, topic, product, brand, trait = catalogue.meanings[like].item()
    text = random.choice(words.products[product].names)
    trait, brand = (trait if random.random() < detail else NONE), (brand if random.random() < detail * 0.7 else NONE)
    if trait != NONE:
        text = f"{words.topics[topic].traits[trait]} {text}"
    if brand != NONE:
        text = (
            f"{made_up(brand)} {catalogue.models[like]} {text}" if random.random() < 0.5 else f"{made_up(brand)} {text}"
        )
    group, kind = "shopping", random.random()
    if kind < 0.1:
        text, group = f"{random.choice(words.asking)} {text}", "asking"
    elif kind < 0.1 + detail / 2:
        text = f"{random.choice(words.buying)} {text}"
    elif kind < 0.1 + detail:
        text = f"{text} {random.choice(words.topics[topic].words)}"
    if index >= 20 and group == "shopping" and random.random() < traffic.misspelt:
        text, group = misspelt(text, random), "misspelt"
    return Query(text, (department, topic, product, brand, trait), group)


def write_page(index: int, text: str, topic: int, traffic: Traffic) -> str:
    """An article on the subject `text`: common words, its own topic's, a digression, and rare names."""
    random, words = Random(f"page {traffic.seed} {index}"), language()
    aside = random.choice(words.topics).words
    own = words.topics[topic].words + words.topics[topic].traits if topic != NONE else words.common
    shares = ((text.split(), 0.06), (own, 0.16), (aside, 0.05))
    body = [word for pool, share in shares for word in random.choices(pool, k=int(share * traffic.page_words))]
    body += [made_up(int(traffic.names ** random.random())) for _ in range(traffic.page_words // 10)]
    body += [_usual(words.common, random) for _ in range(traffic.page_words - len(body))]
    random.shuffle(body)
    return " ".join(f"{text} {' '.join(body)}".split()[: traffic.page_words])


def _usual(choices: list[str], random: Random) -> str:
    """One of `choices`, the earlier ones more often."""
    return choices[int(len(choices) * random.random() ** 2)]
