"""Made-up judgments in which an ad is good when it names the query's thing."""

import csv
from random import Random

from features.text import Tokenizer
from stream.evaluate.sets import judged_sets
from stream.judgments import read_judgments

THINGS = ["goggles", "drill", "sofa", "laptop", "kettle", "tent", "guitar", "camera", "ladder", "mattress", "helmet"]
TRAITS = ["red", "small", "cordless", "leather", "folding", "steel", "vintage", "portable"]


def judged_rows(queries=80, seed=0):
    """Grades run from 1 to 3. The score is noise."""
    random, rows = Random(seed), []
    for trait, thing in random.sample([(trait, thing) for trait in TRAITS for thing in THINGS], queries):
        luck = random.random()
        for model in range(6):
            offered = thing if random.random() < luck else random.choice(THINGS)
            rows.append(
                {
                    "query": f"{trait} {thing}",
                    "title": f"{random.choice(TRAITS)} {offered} {model}{random.randrange(100)}",
                    "grade": 1 + (offered == thing) + (random.random() < 0.5),
                    "score": round(random.random(), 3),
                }
            )
    return rows


def write_rows(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def sets_of(folder, rows, **options):
    return judged_sets(read_judgments(write_rows(folder / "judgments.csv", rows)), Tokenizer(), **options)
