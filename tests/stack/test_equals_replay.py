"""With a pinned model, the Lift dashboard shows replay's figures, whichever worker is the learner."""

import json
import time

import pytest

from deploy.dashboards.lift import COLUMNS
from deploy.stack import Ports, Stack
from stream import Gate
from stream.settings import load_settings
from stream.simulate.settings import Faults
from tests import replays
from tests.broker import free_port
from tests.stack.panels import Prometheus, expression, panels
from tests.stack.tools import needed
from tests.workers import QUICK, eventually, swing

TRAFFIC = {"window": 20, "rate": 100, "users": 20_000}
BANDS = {
    "Adjusted CTR lift": ("adjusted_ctr_lift", None),  # its live form goes by the position CTRs known at the time
    "CTR lift": ("ctr_lift", "ctr"),
    "Revenue per ad lift": ("revenue_per_impression_lift", "revenue_per_impression"),
    "Revenue kept": ("revenue_kept", "revenue_per_user"),
    "Clicks kept": ("clicks_kept", "clicks_per_user"),
    "Coverage": ("coverage", "coverage"),
}


def close_to(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


def replay(stack, *arguments):
    variables = {name: value for name, value in stack.environment("worker").items() if name.startswith("SWING_")}
    report = stack.folder / "report.json"
    result = replays.swing("replay", *arguments, "--json", report, env=variables)
    assert result.exit_code == 0, result.output
    return json.loads(report.read_text())


def gated_logs(stack, model):
    """Two days of traffic that went through a gate, so that there are weights and a live comparison."""
    training = list(replays.simulator(16_000, **TRAFFIC).events())
    replay(stack, replays.write(stack.folder / "training.jsonl", training), "--save-model", model)
    with Gate(model, settings=load_settings(environ={})) as gate:
        gate.add_ads([event for event in training if event["type"] == "ad"])
        for day, requests in ((6, 9000), (7, 5000)):
            faults = Faults(duplicates=0.01, orphans=0.02)
            traffic = replays.simulator(requests, faults, gate.decide_many, start=f"2026-01-0{day}", **TRAFFIC)
            yield replays.write(stack.folder / f"day-{day}.jsonl", traffic.events())


def assert_shows(prometheus, report):
    def totals():
        return [prometheus.figure("lift", title) for title in ("Requests", "Clicks", "Revenue")]

    eventually(lambda: totals() == close_to([report["requests"], report["clicks"], report["revenue"]]), 120, totals)
    gate, intervals = report["policies"]["gate"], report["intervals"]["gate"]
    assert gate["coverage"] < 1
    assert prometheus.figure("lift", "Adjusted CTR lift, shadow") == close_to(gate["adjusted_ctr_lift"])
    assert prometheus.figure("lift", "Revenue kept, shadow") == close_to(gate["revenue_kept"])
    assert prometheus.figure("lift", "Coverage, shadow") == close_to(gate["coverage"])
    for title, (shadow, live) in BANDS.items():
        lines = [values.get("") for values in prometheus.panel("lift", title).values()]
        assert lines[0] == close_to(gate[shadow]), title
        # An interval's width rests a little on the position CTRs known at the time, and so on the order of blocks.
        assert lines[1:3] == pytest.approx([intervals[shadow]["low"], intervals[shadow]["high"]], abs=0.002), title
        if live:
            contrast = report["live"][-1]["contrasts"][live]
            lifts = [value - (not shadow.endswith("lift")) for value in lines[3:]]
            assert lifts == close_to([contrast["lift"], contrast["interval"]["low"], contrast["interval"]["high"]]), (
                title
            )
    placements = {name: each["gate"] for name, each in report["placements"].items()}
    for title, rows in (("Policies, shadow", report["policies"]), ("Placements, shadow", placements)):
        table = prometheus.panel("lift", title)
        for heading, figure in COLUMNS.items():
            assert table[heading] == close_to({name: row[figure] for name, row in rows.items()}), (title, heading)
    sweep = prometheus.panel("lift", "CMS cut-off sweep, shadow")["Revenue kept"]
    assert sweep["0.30"] == close_to(report["curves"]["by_cms_cutoff"]["0.3"]["revenue_kept"])


def test_the_figures_equal_replays_before_and_after_the_learner_is_killed(broker, kafka_environment, tmp_path):
    needed("prometheus")
    ports = Ports(int(broker.rpartition(":")[2]), free_port(), free_port(), (free_port(), free_port()))
    prometheus, model, started_s = Prometheus(ports.prometheus), tmp_path / "pinned.model", time.time()
    with Stack(tmp_path, ports, kafka_environment | QUICK) as stack:
        stack.start_services()
        first, second = gated_logs(stack, model)
        swing("models", "pin", model, environment=stack.environment("worker"))
        eventually(lambda: prometheus.figure("model", "Learning") == "model pinned")

        swing("send", first, environment=stack.environment("worker"))
        report = replay(stack, first, "--model", model)
        assert_shows(prometheus, report)

        (instance,) = prometheus.now("count by (instance) (swing_requests_total)")
        learner = ports.workers.index(int(instance.rpartition(":")[2]))
        killed = stack.processes.pop(f"worker-{learner}")
        killed.kill()
        killed.wait()
        eventually(lambda: prometheus.now(f'swing_requests_total{{instance!="{instance}"}}'))
        assert_shows(prometheus, report)

        stack.start_worker(learner)
        swing("send", second, environment=stack.environment("worker"))
        report = replay(stack, first, second, "--model", model)
        assert_shows(prometheus, report)

        (history,) = prometheus.since(expression("lift", panels("lift")["Requests"]["targets"][0]), started_s)
        requests = [float(value) for _, value in history["values"]]
        assert [*requests, report["requests"]] == sorted([*requests, report["requests"]]), "it never fell or overshot"
        assert requests[0] == 0
