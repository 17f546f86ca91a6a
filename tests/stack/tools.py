"""The programs that deploy/install-tools provides."""

import subprocess

import pytest

from deploy.stack import ROOT, tool


def needed(name):
    return tool(name) or pytest.skip(f"there is no {name}: run deploy/install-tools, or put it on PATH")


def run(name, *arguments, **options):
    """Its output, if it succeeds."""
    done = subprocess.run(
        [needed(name), *map(str, arguments)], capture_output=True, text=True, **{"cwd": ROOT} | options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
