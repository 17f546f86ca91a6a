"""`swing evaluate`: the papers' experiments on graded judgments."""

from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stream.cli.options import (
    ENCODING,
    INPUT_FILE,
    MODEL_OUTPUT,
    OUTPUT_FILE,
    STDOUT,
    TAXONOMY,
    column_name,
    protect,
    split_assignment,
    with_settings,
)

if TYPE_CHECKING:
    from stream.settings import Settings

_COLUMNS = ("query", "title", "grade", "description", "bid_phrase", "bid", "score")


def _grade(text: str) -> float:
    if not isfinite(grade := float(text)):
        raise ValueError(f"{text} is not a grade")
    return grade


def _named_grade(text: str) -> tuple[str, float]:
    name, value = split_assignment(text, "Excellent=3")
    return name, _grade(value)


@click.command("evaluate")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--json", "json_file", type=OUTPUT_FILE, help="Write every figure here; - is standard output.")
@click.option(
    "--swing-at",
    multiple=True,
    type=_grade,
    metavar="GRADE",
    help="Swing from this mean grade. Repeatable. By default it splits the queries evenly.",
)
@click.option(
    "--relevant-at",
    type=_grade,
    metavar="GRADE",
    help="An ad is relevant from this grade. By default the first --swing-at.",
)
@click.option("--lower-is-better", is_flag=True, help="The scale falls, as in 0 perfect to 5 bad.")
@click.option(
    "--grade",
    multiple=True,
    type=_named_grade,
    metavar="NAME=NUMBER",
    help="The grade of a named judgment. Repeatable.",
)
@click.option(
    "--column",
    multiple=True,
    type=column_name,
    metavar="NAME=THEIRS",
    help=f"The file's name for one of: {', '.join(_COLUMNS)}.",
)
@click.option(
    "--min-ads",
    type=click.IntRange(1),
    metavar="N",
    help="Judgments that a query needs. By default 5, or 1 if most have fewer.",
)
@click.option("--classifier", multiple=True, metavar="NAME", help="Also try this river classifier. Repeatable.")
@click.option("--full", is_flag=True, help="Add the slow tables: each SVM kernel, and boosted trees by CMS cut-off.")
@click.option("--index", type=INPUT_FILE, help="Start from the statistics in this file of `swing index`.")
@click.option("--save-model", **MODEL_OUTPUT, help="Write a warm start, for the setting learning.start_from.")
@with_settings(
    encoding=ENCODING,
    taxonomy=TAXONOMY,
    semantic=("features.semantic", "A sentence embedding model, by name or folder."),
)
def command(settings: "Settings", file: Path, json_file: Path | None, save_model: Path | None, **options: Any) -> None:
    """Run both papers' experiments on graded query and ad pairs.

    FILE is a table with the columns query, title and grade, and optionally description, bid_phrase, bid and score.
    """
    import msgspec

    from stream.console.progress import Progress
    from stream.files import opened

    protect([file, options["index"], settings.features.taxonomy], [json_file, save_model])
    with Progress() as progress:
        progress.stage("Reading")
        from stream.evaluate import console, warm_start
        from stream.evaluate.study import Plan, Study
        from stream.index import model_file, new_knowledge
        from stream.judgments import Scale, read_judgments

        classifiers = _classifiers(options["classifier"])
        plan = Plan(options["swing_at"], options["relevant_at"], classifiers, options["full"], options["min_ads"])
        scale = Scale(options["lower_is_better"], dict(options["grade"]))
        judgments = read_judgments(file, dict(options["column"]), settings.input, scale)
        knowledge = new_knowledge(settings, options["index"])
        progress.stage("Computing features")
        study = Study(judgments, plan, knowledge.recipe, knowledge.statistics)
        found = study.run(progress)
        if save_model:
            if not warm_start.set_prior(knowledge.models, study.features.rows, study.labels[0]):
                progress.say("None of features.only carries over to clicks, so the model file holds no prior.")
            model_file(knowledge, settings).save(save_model)

    if json_file:
        with opened(json_file) as output:
            output.write(msgspec.json.format(msgspec.json.encode(found)) + b"\n")
    console.show(found, stderr=json_file == STDOUT)


def _classifiers(names: tuple[str, ...]) -> tuple[str, ...]:
    """By river's own names, which no built-in method has."""
    if not names:
        return ()
    from stream.learning.named import classifier

    return tuple(dict.fromkeys(type(classifier(name)).__name__ for name in names))
