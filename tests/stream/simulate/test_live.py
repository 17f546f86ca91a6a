import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from stream.errors import SwingError
from stream.events.schema import timestamp_us
from stream.simulate.live import HttpGate, paced
from stream.simulate.records import Impression
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator


class Clock:
    """A stop event whose waiting moves the time."""

    def __init__(self, now_s, stop_s):
        self.now_s, self.stop_s = now_s, stop_s

    def is_set(self):
        return self.now_s >= self.stop_s

    def wait(self, seconds):
        self.now_s += seconds


def test_the_past_comes_at_once_and_the_rest_on_time_until_stopped():
    simulator = Simulator(Traffic(ads=100, queries=100, block=100))
    began_s = simulator.start_ms / 1000 + 60
    clock, sent = Clock(began_s, began_s + 10), []
    for block in paced(simulator, clock, lambda: clock.now_s):
        sent += [(timestamp_us(each.ts) / 1e6, clock.now_s) for each in block if isinstance(each, Impression)]
    assert all(at_s <= sent_s + 0.001 < max(at_s, began_s) + 2 for at_s, sent_s in sent)
    assert len(sent) == simulator.truth.requests == pytest.approx(70 * 20, rel=0.1)


@pytest.fixture
def server():
    """A gate that shows each slate's first ad, or fails with `server.status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["requests"]
            allowed = (self.path, self.headers["Authorization"]) == ("/v1/decide/batch", "Bearer key")
            self.send_response(server.status if allowed else 401)
            self.end_headers()
            answers = [{"shown": each["shown"][:1], "decision": {"swing": True}} for each in requests]
            self.wfile.write(json.dumps({"answers": answers}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.url = 200, f"http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_gates_answers_are_logged(server):
    simulator = Simulator(Traffic(requests=600, ads=100), decide=HttpGate(server.url, "key", pytest.fail))
    impressions = [event for event in simulator.events() if event["type"] == "impression"]
    assert all(each["shown"] == [each["ads"][0]["id"]] and each["decision"] == {"swing": True} for each in impressions)
    assert simulator.truth.ads_shown == 600


def test_a_failing_gate_is_a_timeout_and_is_reported_once(server):
    warnings, server.status = [], 503
    gate = HttpGate(server.url, "key", warnings.append)
    assert gate([{"shown": ["a"]}]) == gate([{"shown": ["a"]}]) == [None]
    server.status = 200
    assert gate([{"shown": ["a"]}]) == [{"shown": ["a"], "decision": {"swing": True}}]
    assert len(warnings) == 1


def test_a_mistake_in_the_set_up_stops_the_run(server):
    with pytest.raises(SwingError, match="401"):
        HttpGate(server.url, None, pytest.fail)([{"shown": []}])
    with pytest.raises(SwingError, match="should look like"):
        HttpGate(server.url.removeprefix("http://"), None, pytest.fail)
