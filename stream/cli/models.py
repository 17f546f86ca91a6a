"""`swing models`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stream.cli.options import BROKERS, MODEL_OUTPUT, protect, with_settings

if TYPE_CHECKING:
    from stream.kafka.models import ModelsTopic
    from stream.settings import Settings
    from stream.version import Version

LISTED = 15
_IS_OFF = "The gate is off: servers show every slate until `swing models on`."
_on_kafka = with_settings(brokers=BROKERS)


@click.group(
    "models", short_help="List, pin and roll back models; switch the gate off and on.", invoke_without_command=True
)
@_on_kafka
def command(settings: "Settings") -> None:
    """List, pin and roll back the versions in Kafka, and switch the gate off and on.

    Servers follow within seconds. With no command, this lists the versions.
    """
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        _list(settings, every=False, as_json=False)
    else:
        given = {name: value for name, value in context.params.items() if value}
        context.default_map = {context.invoked_subcommand: given}


@command.command("list")
@click.option("--all", "every", is_flag=True, help=f"List every version that is kept, not only the last {LISTED}.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every version.")
@_on_kafka
def list_versions(every: bool, as_json: bool, settings: "Settings") -> None:
    """List the versions, the newest first."""
    _list(settings, every, as_json)


@command.command()
@click.argument("version", required=False)
@_on_kafka
def pin(version: str | None, settings: "Settings") -> None:
    """Use one version until `unpin`.

    VERSION is a number or a model file. The default is the version in use. Learning goes on meanwhile.
    """
    from stream.pipeline.knowledge import ModelFile
    from stream.serving.operating import numbered

    number = version.partition(":")[0] if version else None
    with _topic(settings) as models:
        if version and number and not (number.isdecimal() and len(number) < 19):
            _pin(models, ModelFile.load(Path(version)).version)
        else:
            _pin(models, models.version(numbered(models, int(number) if number else None)))


@command.command()
@_on_kafka
def unpin(settings: "Settings") -> None:
    """Follow the learner again."""
    with _topic(settings) as models:
        was_pinned = models.control.pinned is not None
        models.pin(None)
    click.echo("Servers follow the learner again." if was_pinned else "No version was pinned.")


@command.command()
@click.option("--by", default="0", metavar="DURATION", help="Go back at least this far, such as 30m.")
@_on_kafka
def rollback(by: str, settings: "Settings") -> None:
    """Pin the version before the one in use."""
    from stream.serving.operating import earlier
    from stream.settings.base import seconds

    try:
        by_s = float(str(seconds(by)))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--by") from None
    with _topic(settings) as models:
        _pin(models, models.version(earlier(models, by_s)))


@command.command()
@_on_kafka
def off(settings: "Settings") -> None:
    """Make every server show every slate."""
    with _topic(settings) as models:
        models.switch(off=True)
    click.echo(_IS_OFF)


@command.command()
@_on_kafka
def on(settings: "Settings") -> None:
    """Undo `off`."""
    with _topic(settings) as models:
        models.switch(off=False)
    click.echo("The gate is on.")


@command.command()
@click.argument("file", **MODEL_OUTPUT)
@click.option("--version", "number", type=int, help="Its number. The default is the version in use.")
@_on_kafka
def export(file: Path, number: int | None, settings: "Settings") -> None:
    """Write a version to a model file."""
    from stream.pipeline.knowledge import ModelFile
    from stream.serving.operating import numbered

    protect([], [file], settings)
    with _topic(settings) as models:
        version = models.version(numbered(models, number))
    ModelFile(version).save(file)
    click.echo(f"Wrote version {version.model.number} to {file}.", err=True)


def _topic(settings: "Settings") -> AbstractContextManager["ModelsTopic"]:
    from stream.serving.topics import models_topic

    return models_topic(settings.kafka)


def _pin(models: "ModelsTopic", version: "Version") -> None:
    models.pin(version)
    click.echo(f"Version {version.model.number} is pinned until `swing models unpin`.")
    if not version.model.deciding:
        click.echo("It was still warming up, so it shows every slate.")
    if models.control.off:
        click.echo(_IS_OFF)


def _list(settings: "Settings", every: bool, as_json: bool) -> None:
    import msgspec

    from stream.serving.operating import entries

    with _topic(settings) as models:
        found, is_off = entries(models), models.control.off
    if as_json:
        click.echo(msgspec.json.encode({"off": is_off, "versions": found}))
        return
    click.echo(f"Version  {'Trained to':<20}  {'Clicks':>11}  {'State':<10}  Terms" if found else "No version yet.")
    for rank, each in enumerate(found):
        if every or rank < LISTED or each.in_use:
            state = "deciding" if each.deciding else "warming up"
            mark = "  <- pinned" if each.pinned else "  <- in use" if each.in_use else ""
            terms = each.name.partition(":")[2]
            click.echo(f"{each.number:>7}  {each.trained or '':<20}  {each.clicks:>11,}  {state:<10}  {terms}{mark}")
    if is_off:
        click.echo(_IS_OFF)
