"""One decision by `Gate` against the plain river pipeline, and `swing serve` against an empty endpoint.

python -m benchmarks.live [--requests 20000] [--seconds 5]      (the HTTP part needs wrk)
"""

import gc
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import urlopen

import click
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from threadpoolctl import threadpool_limits

from benchmarks.peers import backtest as peer_backtest
from benchmarks.peers.plain_river import PlainRiver
from stream import Gate
from stream.events.catalogue import Catalogue
from stream.inputs.log import open_log
from stream.pipeline.knowledge import ModelFile
from stream.replay.backtest import Backtest, run
from stream.settings import load_settings
from stream.simulate.output import write_log
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator

MEASURED, ROUND = 4000, 200
_WRK_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do requests[#requests + 1] = wrk.format(arguments[2], nil, nil, body) end
end
function request() at = at % #requests + 1; return requests[at] end
function done(summary, latency)
  io.stderr:write(string.format("[%d, %d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), summary.errors.status + summary.errors.timeout))
end
"""


class Files(NamedTuple):
    log: Path
    model: Path
    requests: Path
    """Later ones, which neither model has seen."""


def prepare(folder: Path, requests: int) -> Files:
    files = Files(folder / "log.jsonl", folder / "model.swing", folder / "requests.jsonl")
    write_log(Simulator(Traffic(requests=requests + MEASURED)).blocks(), files.log)
    lines = files.log.read_bytes().splitlines(keepends=True)
    first = [at for at, line in enumerate(lines) if json.loads(line)["type"] == "impression"][requests]
    files.log.write_bytes(b"".join(lines[:first]))
    files.requests.write_bytes(b"".join(line for line in lines[first:] if json.loads(line)["type"] == "impression"))

    settings, catalogue = load_settings(flags={"policy.coverage": 0.8}, environ={}), Catalogue()
    backtest = Backtest(settings, catalogue)
    with open_log([files.log], settings, on_reject=print) as log:
        run(log, settings, catalogue, [backtest], lambda _: None)
    ModelFile(backtest.learner.publish(with_statistics=True)).save(files.model)
    return files


def in_process(files: Files) -> None:
    """Both have met the log's requests, so their caches are as a running server's. They take turns, to share noise."""
    peer = PlainRiver()
    peer_backtest.Backtest(peer).run(files.log, json.loads)
    with Gate(files.model, ads=files.log, strict=True) as gate:
        gate.decide_many(event for event in _read(files.log) if event["type"] == "impression")
        impressions = _read(files.requests)
        gc.freeze()
        rivals = {"plain river": peer.decide, "Gate.decide": gate.decide}
        times_us: dict[str, list[float]] = {name: [] for name in rivals}
        for first in range(0, len(impressions), ROUND):
            for name, decide in rivals.items():
                times_us[name] += [_cpu_us(decide, each) for each in impressions[first : first + ROUND]]
        batches_us = [_cpu_us(gate.decide_many, impressions[at : at + 100]) for at in range(0, MEASURED, 100)]
    for name, each in times_us.items():
        p50, p99 = np.percentile(each, [50, 99])
        click.echo(f"{name:<12} mean {np.mean(each):6.1f}  p50 {p50:6.1f}  p99 {p99:7.1f} µs of CPU")
    slow, fast = times_us.values()
    click.echo(
        f"ratio of means {np.mean(slow) / np.mean(fast):.1f}, of medians {np.median(slow) / np.median(fast):.1f}"
    )
    click.echo(f"Gate.decide_many, 100 at a time: {sum(batches_us) / MEASURED:.1f} µs each")


def over_http(files: Files, seconds: int) -> None:
    """The empty endpoint is the same process's /healthz, which is sent no body."""
    script, nothing = files.log.with_name("wrk.lua"), files.log.with_name("nothing")
    script.write_text(_WRK_SCRIPT)
    nothing.write_text("\n")
    calls = {"/healthz": (nothing, "GET"), "/v1/decide": (files.requests, "POST")}
    with _server(files) as url:
        _wrk(url + "/v1/decide", script, calls["/v1/decide"], 32, seconds)
        for connections in (1, 8, 32):
            for path, call in calls.items():
                before_s = _cpu_s(url)
                count, took_us, p50_us, p99_us, errors = _wrk(url + path, script, call, connections, seconds)
                cpu_us = (_cpu_s(url) - before_s) * 1e6 / count
                click.echo(
                    f"{connections:>3} connections {path:<11}{count * 1e6 / took_us:>7,.0f}/s  p50 {p50_us:>6,}  "
                    f"p99 {p99_us:>6,} µs  {cpu_us:5.0f} µs of CPU each  {errors} errors"
                )


@contextmanager
def _server(files: Files) -> Iterator[str]:
    command = [sys.executable, "-m", "stream", "serve", "--port", "0", "--model", files.model, "--ads", files.log]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        try:
            yield next(line["url"] for line in map(json.loads, server.stderr) if line["event"] == "listening")
        finally:
            server.terminate()


def _wrk(url: str, script: Path, call: tuple[Path, str], connections: int, seconds: int) -> list[int]:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, url, "--", *call]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stderr)


def _cpu_s(url: str) -> float:
    with urlopen(url + "/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    return next((each.samples[0].value for each in families if each.name == "process_cpu_seconds"), np.nan)


def _cpu_us(call: Callable, argument: object) -> float:
    started_ns = time.thread_time_ns()
    call(argument)
    return (time.thread_time_ns() - started_ns) / 1000


def _read(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_bytes().splitlines()))


@click.command()
@click.option("--requests", default=20_000, help="Requests that both models learn from first.")
@click.option("--seconds", default=5, help="The length of each HTTP run; 0 leaves them out.")
def main(requests: int, seconds: int) -> None:
    if seconds and not shutil.which("wrk"):
        raise click.ClickException("install wrk, or leave the HTTP runs out with --seconds 0")
    threadpool_limits(1)
    with TemporaryDirectory() as folder:
        files = prepare(Path(folder), requests)
        in_process(files)
        if seconds:
            over_http(files, seconds)


if __name__ == "__main__":
    main()
