import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import jsonschema
import openapi_spec_validator
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from stream.cli import main
from stream.events.schema import MAX_RECORD_BYTES
from stream.serving.openapi import MAX_BATCH
from tests.live import gate_with, request_that_is, serving, trained, write_files

TOKEN = "s3cret-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("serve")


@pytest.fixture(scope="module")
def server(folder):
    model, ads = write_files(folder)
    (folder / "token").write_text(f"\ufeff{TOKEN}\r\n")
    environment = {"SWING_SERVE_TOKEN_FILE": str(folder / "token")}
    with serving(folder / "log", "--model", model, "--ads", ads, environment=environment) as running:
        yield running


def samples(server):
    families = text_string_to_metric_families(server.call("/metrics")[1])
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_concurrent_calls_and_batches_get_the_gates_answers(server):
    requests = trained().requests[:300]
    expected = gate_with().decide_many(requests)
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda request: server.call("/v1/decide", request, **BEARER), requests))
    assert answers == [(200, answer) for answer in expected]
    assert server.call("/v1/decide/batch", {"requests": requests}, **BEARER) == (200, {"answers": expected})


def test_an_invalid_impression_gets_its_slate_and_the_cause(server):
    valid = request_that_is("withheld")
    status, answer = server.call("/v1/decide", valid | {"ts": "noon"}, **BEARER)
    assert (status, answer["shown"], answer["error"][:3]) == (422, valid["shown"], "ts:")
    status, batch = server.call("/v1/decide/batch", {"requests": [valid | {"ts": "noon"}, 7, valid]}, **BEARER)
    assert (status, batch["answers"][0]) == (200, answer)
    assert [each["decision"]["reason"] for each in batch["answers"]] == ["invalid", "invalid", "withheld"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/decide", b'{"ads": [', 400, "not JSON"),
        ("/v1/decide", b"\xff\xfe{\0}\0", 400, "not JSON"),
        ("/v1/decide", b"[" * 100_000, 400, "not JSON"),
        ("/v1/decide", [], 400, "JSON object"),
        ("/v1/decide", b" " * (MAX_RECORD_BYTES + 1), 413, "larger than"),
        ("/v1/decide/batch", {"impressions": []}, 400, "requests"),
        ("/v1/decide/batch", {"requests": [{}] * (MAX_BATCH + 1)}, 413, "at most"),
        ("/v1/decide", None, 405, "Method"),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_cause_and_has_no_slate_to_mistake_for_an_answer(server, path, body, status, cause):
    got, answer = server.call(path, body, **BEARER)
    assert (got, list(answer)) == (status, ["error"])
    assert cause in answer["error"]


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer é"])
def test_decisions_need_the_token(server, header):
    for path in ("/v1/decide", "/v1/decide/batch"):
        assert server.call(path, {}, Authorization=header)[0] == 401


def test_health_readiness_and_metrics_are_open(server):
    assert server.call("/healthz")[0] == 200
    status, body = server.call("/readyz")
    assert (status, body["state"], body["ads"]) == (200, "deciding", len(trained().ads))
    before = samples(server)
    server.call("/v1/decide", request_that_is("withheld"), **BEARER)
    after = samples(server)
    for key in (
        ("swing_decisions_total", "treatment", "withheld"),
        ("swing_decision_duration_seconds_count", "decide"),
    ):
        assert after[key] == before[key] + 1
    assert after["swing_serving_state", "deciding"] == 1
    assert 0 < after["swing_serving_model_age_seconds",] < 3600


def test_the_openapi_document_is_valid_and_describes_real_calls(server):
    document = server.call("/openapi.json")[1]
    openapi_spec_validator.validate(document)
    batch = {"requests": [*trained().requests[:30], {"request_id": 1, "ads": [{"id": 2}]}]}
    for name, value in (("Batch", batch), ("Answers", server.call("/v1/decide/batch", batch, **BEARER)[1])):
        jsonschema.validate(value, document | {"$ref": f"#/components/schemas/{name}"})


def test_a_call_that_has_begun_is_answered_before_the_server_stops(server, folder):
    """The last test to use the server."""
    body, connection = (
        json.dumps(request_that_is("withheld")).encode(),
        HTTPConnection(server.url.removeprefix("http://")),
    )
    connection.request("POST", "/v1/decide", body[:10], BEARER | {"Content-Length": str(len(body))})
    server.call("/healthz")
    server.process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):
        server.process.wait(0.5)
    connection.send(body[10:])
    assert json.load(connection.getresponse())["shown"] == []
    assert server.process.wait(30) == 0
    assert TOKEN not in (folder / "log").read_text()
    assert "Traceback" not in (folder / "log").read_text()


def refusal(*arguments, **environment):
    result = CliRunner().invoke(main, ["serve", "--port", "0", *map(str, arguments)], env=environment)
    assert result.exit_code == 1
    return result.output


def test_it_does_not_start_on_a_mistake(tmp_path):
    missing = ("--model", tmp_path / "missing")
    (tmp_path / "empty").touch()
    assert "SWING_SERVE_TOKEN" in refusal("--host", "0.0.0.0", *missing)
    assert "printable ASCII" in refusal(*missing, SWING_SERVE_TOKEN_FILE=str(tmp_path / "empty"))
    assert "missing: No such file" in refusal(*missing)
    assert "not written by swing" in refusal("--model", tmp_path / "empty")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal("--port", taken.getsockname()[1], *missing)
