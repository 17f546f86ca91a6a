"""An evaluation's tables, for a terminal of 80 columns."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

from rich.table import Table

from stream.console.tables import compact_table, plain_console
from stream.console.words import counted, number, percent, printable
from stream.evaluate.results import CmsFindings, Correlation, Evaluation, Level, Trees
from stream.evaluate.svm import MAX_TRAINING_QUERIES

SIGNIFICANT = 0.05
_CURVES = ("threshold", "svm", "logistic", "perceptron")
_LISTED = 10

_Part = str | Table


def show(found: Evaluation, stderr: bool) -> None:
    console = plain_console(stderr)
    levels = (part for level in found.levels for part in _level(found, level))
    for part in (*_overview(found), *levels, *_features(found), *_cms(found.cms)):
        console.print(part)
    console.print("\nTo compute only the features that greedy selection chose, add to your settings:\n")
    console.out("[features]\nonly = " + json.dumps(found.selected, indent=4))


def _overview(found: Evaluation) -> Iterator[_Part]:
    ranker = "BM25" if found.ranked_by == "bm25" else "their scores"
    yield f"\nQueries: {found.queries:,}, with {counted(found.pairs, 'judged ad')}, ranked by {ranker}."
    if found.queries_left_out:
        yield f"Queries left out for having under {found.min_ads} judgments (--min-ads): {found.queries_left_out:,}."
    if found.unsure_left_out:
        yield f"Left out for being Unsure: {counted(found.unsure_left_out, 'judgment')}."
    if found.queries * 0.9 > MAX_TRAINING_QUERIES:
        yield f"The SVM learns from {MAX_TRAINING_QUERIES:,} queries of each training set."
    yield f"An ad is relevant at a grade of {_or_better(found, found.relevant_at)}."


def _level(found: Evaluation, level: Level) -> Iterator[_Part]:
    yield f"\nSwing at a mean grade of {_or_better(found, level.swing_at)} ({percent(level.swing_share)} of queries):"
    yield _table(
        ("method", "AUC ", "accuracy ", "coverage", "BPREF ", "thresh.\nBPREF ", "MAP", "P@1"),
        [
            (
                name,
                number(each.auc) + _mark(each.p_auc_over_svm, "s"),
                percent(each.accuracy) + _mark(each.p_accuracy_over_majority, "m"),
                percent(each.coverage),
                number(each.shown.bpref)
                + _mark(each.p_bpref_over_always, "a")
                + _mark(each.p_bpref_over_threshold, "t"),
                number(each.thresholded.bpref) + _mark(1 - each.p_bpref_over_threshold, "*"),
                number(each.shown.map),
                number(each.shown.precision_at[1]),
            )
            for name, each in level.methods.items()
        ],
    )
    yield (
        f"Better at p < {SIGNIFICANT} than: s the SVM, m the majority, a always showing "
        f"(BPREF {number(found.always.bpref)}), t thresholding at equal coverage, * this row's method."
    )
    yield "\nBPREF at depth 5, by coverage:"
    points = zip(*(level.by_coverage[name] for name in _CURVES), strict=True)
    yield _table(
        ("coverage", *_CURVES), [(percent(at[0].coverage, 0), *(number(each.bpref) for each in at)) for at in points]
    )


def _features(found: Evaluation) -> Iterator[_Part]:
    yield "\nSpearman correlation with the mean grade (positive is better; * p < 0.05):"
    both = zip_longest(found.paper_correlations, found.family_correlations[:_LISTED])
    rows = [(*_correlation(paper), *_correlation(ours)) for paper, ours in both]
    yield _table(("the paper's features", "ρ ", "the best of each kind ", "ρ "), rows)


def _cms(cms: CmsFindings) -> Iterator[_Part]:
    each = "; ".join(f"{one.feature} {_correlation(one)[1].strip()}" for one in cms.correlations)
    yield f"\nCMS is known for {percent(cms.classified_share)} of pairs. Spearman correlation with the grade: {each}."
    yield f"Pearson correlation between the grades and their mean CMS: {number(cms.pearson_of_means)}.\n"
    yield _table(
        ("grade", "pairs", "mean CMS"), [(at.grade, f"{at.pairs:,}", number(at.mean_cms)) for at in cms.by_grade]
    )
    yield ""
    yield _table(
        ("CMS cut-off", "pairs", "mean grade", "relevant"),
        [(at.cutoff, f"{at.pairs:,}", number(at.mean_grade), percent(at.relevant_share)) for at in cms.by_cutoff],
    )
    for task, gains in cms.gains.items():
        places = [(str(place), name, number(gain)) for place, (name, gain) in enumerate(gains.items(), 1)]
        yield f"\nFeature gain in boosted trees that predict {printable(task)!r}:"
        yield _table(
            ("place", "feature ", "gain"),
            places[:_LISTED] + [row for row in places[_LISTED:] if row[1] in ("cms", "bid")],
        )
    yield from _trees(cms.trees) if cms.trees else ["\n--full adds each SVM kernel, and boosted trees by CMS cut-off."]


def _trees(trees: Trees) -> Iterator[_Part]:
    if not trees.sample:
        yield "\nThere are too few pairs for boosted trees by CMS cut-off."
        return
    titled = {f"AUC of predicting {printable(task)!r}": table for task, table in trees.auc.items()}
    for title, table in (titled | {"RMSE of predicting the grade": trees.rmse}).items():
        yield f"\n{title}, on {counted(trees.sample, 'pair')} at each cut-off that has enough:"
        yield _grid(table)


def _grid(table: Mapping[str, Mapping[str, float]]) -> Table:
    return _table(
        ("CMS cut-off", *table["none"]), [(cutoff, *map(number, row.values())) for cutoff, row in table.items()]
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A heading that ends in a space is that of numbers with marks, which line up on the left."""
    table = compact_table()
    for at, heading in enumerate(headings):
        table.add_column(heading, justify="right" if at and not heading.endswith(" ") else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def _correlation(found: Correlation | None) -> tuple[str, str]:
    return (found.feature, number(found.rho).rjust(6) + _mark(found.p, "*")) if found else ("", "")


def _or_better(found: Evaluation, grade: float) -> str:
    return f"{grade:g} or {'less' if found.lower_is_better else 'more'}"


def _mark(p: float, letter: str) -> str:
    return letter if p < SIGNIFICANT else ""
