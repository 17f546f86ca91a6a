"""Options that several commands share."""

import os
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from stream.settings import Settings

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
STDOUT = Path("-")
BROKERS = ("kafka.brokers", "Kafka's bootstrap servers, as HOST:PORT.")
BROKERS_IF_KAFKA = ("kafka.brokers", "With --kafka, the bootstrap servers, as HOST:PORT.")
WINDOW = ("join.window", "How long after an impression a click still joins it (10m).")
ENCODING = ("input.encoding", "The encoding of text files (utf-8).")
TAXONOMY = ("features.taxonomy", "A taxonomy file, in place of the starter.")
ADS = ("serve.ads", "Files of ad events, with commas between them, for requests that name ads by id.")


def _model_path(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path == STDOUT:
        raise click.BadParameter("this needs a file, not standard output")
    return path


MODEL_OUTPUT: dict[str, Any] = {"type": OUTPUT_FILE, "callback": _model_path}

rejects_option = click.option("--rejects", type=OUTPUT_FILE, help="Write every malformed record here, as JSON Lines.")

_Command = Callable[..., None]


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def with_settings(**shortcuts: tuple[str, str]) -> Callable[[_Command], _Command]:
    """Add `--config` and `--set` to a command, and pass it the merged `settings`.

    Each shortcut is a flag that stands for one setting: `window=("join.window", "help text")` adds `--window`.
    """

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(config: Path | None, assignments: tuple[str, ...], **arguments: Any) -> None:
            from stream.settings import load_settings

            flags: dict[str, object] = dict(map(split_assignment, assignments))
            given = {setting: arguments.pop(name) for name, (setting, _) in shortcuts.items()}
            flags |= {setting: value for setting, value in given.items() if value is not None}
            command(settings=load_settings(config, flags), **arguments)

        options = [click.option(flag(name), metavar="X", help=text) for name, (_, text) in shortcuts.items()]
        options += [
            click.option("--config", type=INPUT_FILE, help="A TOML file of settings."),
            click.option("--set", "assignments", multiple=True, metavar="SECTION.NAME=VALUE", help="Any one setting."),
        ]
        decorated: _Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def split_assignment(assignment: str, example: str = "join.window=5m") -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise click.BadParameter(f"{assignment!r} should look like NAME=VALUE, such as {example}")
    return name.strip(), value.strip()


def column_name(text: str) -> tuple[str, str]:
    """The value of `--column`."""
    return split_assignment(text, "query=search_term")


def protect(inputs: Iterable[Path | None], outputs: Iterable[Path | None], *settings: "Settings") -> None:
    """Refuse an output that is one of `inputs`, the settings file, or a file that `settings` name."""
    from stream.files import refuse_overwriting
    from stream.settings import CONFIG_VARIABLE

    config = click.get_current_context().params.get("config") or os.environ.get(CONFIG_VARIABLE)
    named = [path for each in settings for path in (each.features.taxonomy, each.learning.start_from)]
    refuse_overwriting([*inputs, *named, Path(config) if config else None], outputs)
