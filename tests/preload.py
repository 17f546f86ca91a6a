"""Importing this loads a worker's modules and compiled loops, by replaying a little traffic."""

import io
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import_module("stream.kafka.worker")
main = import_module("stream.cli").main
with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
    main(["simulate", "-o", f"{folder}/log.jsonl", "--requests", "4000", "--ads", "100"], standalone_mode=False)
    main(["replay", f"{folder}/log.jsonl"], standalone_mode=False)
