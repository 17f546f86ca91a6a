"""`python -m stream` is the `swing` command."""

from stream.cli import main

main(prog_name="swing")
