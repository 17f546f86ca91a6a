"""How well CMS follows graded relevance, how often queries get the right category, and what both cost.

python benchmarks/categories.py --judgments train.csv.zip [--taxonomy F] [--wands query.csv] [--semantic MODEL]
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numba
import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from features.categories.classifier import Classifier
from features.categories.learned import empty_learned
from features.categories.taxonomy import read_taxonomy
from features.categories.topics import category_match
from features.jit import Array
from features.semantic import Embedder
from features.text import Tokenizer, term_id

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LOW_CMS = 0.05
TUNING_EIGHTHS = (0, 2, 4)
"""The classifier's constants were chosen on the queries whose hash falls in these eighths."""


class Bench:
    def __init__(self, taxonomy_text: str | None, embedder: Embedder | None) -> None:
        self.tokenizer = Tokenizer()
        self.embedder = embedder
        self.classifier = Classifier(taxonomy_text, self.tokenizer, embedder)
        self.learned = empty_learned()

    def queries(self, texts: Sequence[str]) -> Array:
        tokens = self.tokenizer.tokenize(texts)
        return self.classifier.classify_queries(tokens, [None] * len(texts), self.learned, self._vectors(texts))

    def ads(self, titles: Sequence[str]) -> Array:
        tokens = self.tokenizer.tokenize(text for title in titles for text in (title, "", ""))
        return self.classifier.classify_ads(tokens, [None] * len(titles), self._vectors(titles), titles)

    def _vectors(self, texts: Sequence[str]) -> Array | None:
        return self.embedder.embed(texts) if self.embedder else None


@numba.njit
def match_pairs(queries: Array, ads: Array, query_of: Array, ad_of: Array, scores: Array) -> None:
    for pair in range(len(scores)):
        scores[pair] = category_match(queries[query_of[pair]], ads[ad_of[pair]])


def report_judgments(bench: Bench, table: pd.DataFrame) -> None:
    query_of, query_texts = pd.factorize(table["search_term"], sort=True)
    ad_of, titles = pd.factorize(table["product_title"], sort=True)
    queries, ads = bench.queries(list(query_texts)), bench.ads(list(titles))
    grades = table["relevance"].to_numpy()
    cms, unrelated = np.empty(len(table)), np.empty(len(table))
    match_pairs(queries, ads, query_of, ad_of, cms)
    match_pairs(queries, ads, query_of, np.random.default_rng(0).permutation(ad_of), unrelated)
    scored = ~np.isnan(cms)
    print(f"Pairs with no CMS: {1 - scored.mean():.1%} of {len(table):,}")
    print(f"Spearman, pairs with a CMS: {spearmanr(cms[scored], grades[scored]).statistic:.3f}")
    print(f"Spearman, all pairs, no CMS as 0: {spearmanr(np.nan_to_num(cms), grades).statistic:.3f}")
    unseen = scored & np.array([term_id(text) % 8 not in TUNING_EIGHTHS for text in query_texts])[query_of]
    print(f"Spearman, pairs with a CMS, queries not tuned on: {spearmanr(cms[unseen], grades[unseen]).statistic:.3f}")
    print(f"CMS below {LOW_CMS}: {np.mean(cms[grades == 3] < LOW_CMS):.1%} of perfect pairs, ", end="")
    print(f"{np.mean(unrelated < LOW_CMS):.1%} of random pairs")


def report_wands(bench: Bench, table: pd.DataFrame) -> None:
    """WANDS has classes of its own. One counts where exactly one category of the taxonomy has the same name."""
    taxonomy = bench.classifier.taxonomy
    found = [(query, taxonomy.find(name)) for query, name in zip(table["query"], table["query_class"], strict=True)]
    labelled = [(query, category.path) for query, category in found if category]
    rows = bench.queries([query for query, _ in labelled])
    if not labelled:
        print("WANDS: none of its classes is in the taxonomy")
        return
    first = among = 0
    for row, (_, truth) in zip(rows, labelled, strict=True):
        right = [f"{path} >".startswith(f"{truth} >") for path in bench.classifier.names(row)]
        first, among = first + any(right[:1]), among + any(right)
    print(f"WANDS, {len(labelled)} of {len(table)} queries whose class is in the taxonomy: ", end="")
    print(f"first right {first / len(labelled):.1%}, among five {among / len(labelled):.1%}")
    rows = bench.queries(list(table["query"]))
    print(f"WANDS, all queries: {np.mean(rows['count'] > 0):.1%} classified")


def cpu_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The least of several runs."""
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        job()
        times.append(time.thread_time() - start)
    return min(times)


def report_speed(bench: Bench, taxonomy_text: str | None, table: pd.DataFrame) -> None:
    sample = table.sample(min(2000, len(table)), random_state=0)
    texts, titles = list(sample["search_term"]), list(sample["product_title"])
    classify, nothing = bench.classifier.classify_queries, [None] * len(texts)
    tokens, singles = bench.tokenizer.tokenize(texts), [bench.tokenizer.tokenize([text]) for text in texts]
    queries, ads, pairs, scores = bench.queries(texts), bench.ads(titles), np.arange(len(texts)), np.empty(len(texts))
    jobs = {
        "query in a batch": lambda: classify(tokens, nothing, bench.learned),
        "query alone": lambda: [classify(one, [None], bench.learned) for one in singles],
        "pair's CMS": lambda: match_pairs(queries, ads, pairs, pairs, scores),
    }
    if embedder := bench.embedder:
        vectors = embedder.embed(texts)
        jobs["query in a batch, given its embedding"] = lambda: classify(tokens, nothing, bench.learned, vectors)
    for name, job in jobs.items():
        print(f"CPU for one {name}: {cpu_seconds(job) / len(texts) * 1e6:.3f} µs")
    if embedder:
        uncached = Embedder(embedder.name, cache_size=0)
        for name, some in (("query", sorted(set(texts))[::10]), ("title", sorted(set(titles))[::10])):
            seconds = cpu_seconds(lambda some=some: uncached.embed(some), repeats=1)
            print(f"CPU to embed one {name}: {seconds / len(some) * 1e3:.1f} ms")
        seconds = cpu_seconds(lambda: Classifier(taxonomy_text, Tokenizer(), uncached), repeats=1)
        print(f"Start-up with embeddings: {seconds:.1f} s")
    seconds = cpu_seconds(lambda: Classifier(taxonomy_text, Tokenizer()), repeats=3)
    print(f"Start-up without embeddings: {seconds * 1e3:.0f} ms")


@click.command(help=__doc__)
@click.option("--judgments", type=FILE, required=True, help="Home Depot's train.csv, zipped or not.")
@click.option("--taxonomy", type=FILE, help="Without it, the starter taxonomy.")
@click.option("--wands", type=FILE, help="WANDS's query.csv.")
@click.option("--semantic", help="An embedding model, by name or folder.")
def main(judgments: Path, taxonomy: Path | None, wands: Path | None, semantic: str | None) -> None:
    taxonomy_text = read_taxonomy(taxonomy) if taxonomy else None
    bench = Bench(taxonomy_text, Embedder(semantic) if semantic else None)
    table = pd.read_csv(judgments, encoding="latin-1")
    report_judgments(bench, table)
    if wands:
        report_wands(bench, pd.read_csv(wands, sep="\t").fillna(""))
    report_speed(bench, taxonomy_text, table)


if __name__ == "__main__":
    main()
