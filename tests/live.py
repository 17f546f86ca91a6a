"""A trained version, simulated requests and a running server, for the tests of live decisions."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from stream import Gate
from stream.pipeline.knowledge import ModelFile
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from stream.version import Version
from tests.stages import backtest_of, settings_of
from tests.workers import eventually


class Trained(NamedTuple):
    version: Version
    ads: list[dict]
    requests: list[dict]
    """Later than any that it learned from."""
    events: list[dict]


@cache
def trained():
    """Its gate both filters and withholds."""
    events = list(Simulator(Traffic(requests=12_000, ads=500, queries=3000, clicked=0.2, rate=2)).events())
    settings = settings_of(policy__coverage=0.6, policy__cms_cutoff=0.4)
    version = backtest_of(events[:-1200], settings)[0].learner.publish(with_statistics=True)
    ads, requests = (
        [each for each in part if each["type"] == kind]
        for part, kind in ((events, "ad"), (events[-1200:], "impression"))
    )
    return Trained(version, ads, requests, events[-1200:])


def version_with(number=None, **terms):
    """The trained version, under other terms."""
    model = trained().version.model
    model = replace(model, terms=replace(model.terms, **terms), number=number or model.number)
    return replace(trained().version, model=model)


def gate_with(version=None, ads=True, **flags):
    gate = Gate(settings=settings_of(**flags))
    gate.add_ads(trained().ads if ads else [])
    gate.use(version or trained().version)
    return gate


@cache
def request_that_is(reason):
    answers = gate_with().decide_many(trained().requests)
    return next(each for each, a in zip(trained().requests, answers, strict=True) if a["decision"]["reason"] == reason)


def write_lines(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def write_files(folder):
    """The model file and the catalogue."""
    ModelFile(trained().version).save(folder / "model.swing")
    return folder / "model.swing", write_lines(folder / "ads.jsonl", trained().ads)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen

    def call(self, path, body=None, **headers):
        """The status and the answer. A body makes it a POST."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            answer = urlopen(Request(self.url + path, data, headers), timeout=60)
        except HTTPError as error:
            answer = error
        with answer:
            text = answer.read().decode()
        return answer.status, json.loads(text) if answer.headers["Content-Type"] == "application/json" else text


@contextmanager
def serving(log, *arguments, environment=None):
    command = [sys.executable, "-m", "stream", "serve", "--port", "0", *map(str, arguments)]

    def url():
        assert process.poll() is None, log.read_text()
        lines = [json.loads(line) for line in log.read_text().split("\n")[:-1] if line.startswith("{")]
        return next((line["url"] for line in lines if line["event"] == "listening"), None)

    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=os.environ | (environment or {}), stderr=output) as process,
    ):
        try:
            yield Server(eventually(url, 180, log.read_text), process)
        finally:
            process.kill()
