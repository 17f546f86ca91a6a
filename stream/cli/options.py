"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

_Command = Callable[..., None]


def with_settings(**shortcuts: tuple[str, str]) -> Callable[[_Command], _Command]:
    """Add `--config` and `--set` to a command, and pass it the merged `settings`.

    Each shortcut is a flag that stands for one setting: `window=("join.window", "help text")` adds `--window`.
    """

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(config: Path | None, assignments: tuple[str, ...], **arguments: Any) -> None:
            from stream.settings import load_settings

            flags: dict[str, object] = dict(map(split_assignment, assignments))
            given = {setting: arguments.pop(flag) for flag, (setting, _) in shortcuts.items()}
            flags |= {setting: value for setting, value in given.items() if value is not None}
            command(settings=load_settings(config, flags), **arguments)

        options = [
            click.option(f"--{flag.replace('_', '-')}", metavar="X", help=text) for flag, (_, text) in shortcuts.items()
        ]
        options += [
            click.option("--config", type=INPUT_FILE, help="A TOML file of settings."),
            click.option("--set", "assignments", multiple=True, metavar="SECTION.NAME=VALUE", help="Any one setting."),
        ]
        decorated: _Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def split_assignment(assignment: str) -> tuple[str, str]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise click.BadParameter(f"{assignment!r} should look like join.window=5m")
    return name.strip(), value.strip()
