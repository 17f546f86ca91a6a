"""The `swing` command. Each subcommand is a module here that imports its machinery only when it runs."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from features.errors import FeatureError
from stream.errors import SwingError, did_you_mean

COMMANDS = (
    "demo",
    "simulate",
    "check",
    "replay",
    "evaluate",
    "index",
    "topics",
    "send",
    "worker",
    "serve",
    "explain",
    "models",
)


class _Swing(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"There is no command {cmd_name!r}.{did_you_mean(cmd_name, COMMANDS)}")
        return import_module(f"stream.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SwingError, FeatureError) as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from error


@click.group(cls=_Swing, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="ad-swing", prog_name="swing")
def main() -> None:
    """Learn from impressions and clicks when not to show ads, and measure what that does to CTR and revenue."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small: more threads only spin
    gc.set_threshold(50_000)  # by default it walks all that numba and river import every few blocks, and finds nothing
    atexit.register(gc.freeze)  # the same walk, several times over, would hold up the exit
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # which removes half-written files
