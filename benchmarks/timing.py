"""What the benchmarks share: CPU time, simulated logs and the command line in this process."""

import contextlib
import gc
import io
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from stream.cli import main
from stream.judgments import Judgments, read_judgments
from stream.settings.inputs import InputSettings
from stream.simulate.judged import JudgedMarket
from stream.simulate.output import write_log
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator


def cpu_s() -> float:
    """Of this process and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    start = cpu_s()
    work()
    return cpu_s() - start


def swing(*arguments: object) -> None:
    """Run a command here, so that start-up is left out as it is for the peers."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main([str(argument) for argument in arguments], standalone_mode=False)


def home_depot(path: Path) -> Judgments:
    columns = {"query": "search_term", "title": "product_title", "grade": "relevance"}
    return read_judgments(path, columns, InputSettings(encoding="latin-1"))


def simulated_log(path: Path, traffic: Traffic, judgments: Judgments | None = None) -> Path:
    market = JudgedMarket(judgments, traffic) if judgments else None
    write_log(Simulator(traffic, market=market).blocks(), path)
    return path


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def process_cost(*command: object) -> Cost:
    """Of a new process, start-up included."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)


def swing_cost(*arguments: object) -> Cost:
    return process_cost(sys.executable, "-m", "stream", *arguments)
