import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stream.errors import BadRecord, SwingError
from stream.inputs.records import record_parser
from tests.logs import settings_with

fastavro = pytest.importorskip("fastavro")

MONEY = {
    "type": "record",
    "name": "Money",
    "fields": [{"name": "cents", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 1}}],
}
CLICK = {
    "type": "record",
    "name": "Click",
    "fields": [
        {"name": "auctionId", "type": "long"},
        {"name": "adId", "type": ["null", "string"]},
        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "cost", "type": "Money"},
    ],
}
ANSWERS = {
    "/schemas/ids/1": (
        200,
        {"schema": json.dumps(CLICK), "references": [{"name": "Money", "subject": "m", "version": 1}]},
    ),
    "/subjects/m/versions/1": (200, {"schema": json.dumps(MONEY), "subject": "m", "version": 1, "id": 9}),
    "/schemas/ids/2": (404, {"error_code": 40403, "message": "Schema not found"}),
    "/schemas/ids/3": (401, {"error_code": 401, "message": "Unauthorized"}),
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = ANSWERS[self.path.partition("?")[0]]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture(scope="module")
def parse():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        flags = {"mapping.request_id": "auction_id", "mapping.price": "cost.cents", "mapping.price_unit": "cents"}
        try:
            yield record_parser(
                settings_with(flags | {"input.schema_registry": f"http://127.0.0.1:{server.server_port}"})
            )
        finally:
            server.shutdown()


def framed(schema_id):
    named, data = {}, io.BytesIO()
    fastavro.parse_schema(MONEY, named)
    click = {"auctionId": 2**63 - 1, "adId": "007", "ts": datetime(2026, 12, 1, tzinfo=UTC)}
    fastavro.schemaless_writer(data, fastavro.parse_schema(CLICK, named), click | {"cost": {"cents": Decimal("42.5")}})
    return b"\0" + schema_id.to_bytes(4) + data.getvalue()


def test_an_avro_record_goes_through_the_mapping(parse):
    ids = {"request_id": "9223372036854775807", "ad_id": "007"}
    assert parse(framed(1), "click") == [{"type": "click", **ids, "ts": 1796083200000000, "price": 425_000_000}]


@pytest.mark.parametrize("value", [framed(1)[:-3], framed(2), b"\0"])
def test_a_bad_record_has_a_reason(parse, value):
    with pytest.raises(BadRecord) as caught:
        parse(value, "click")
    assert caught.value.reason == "invalid_avro"


def test_a_failing_registry_is_no_fault_of_the_record(parse):
    with pytest.raises(SwingError, match="Unauthorized") as caught:
        parse(framed(3), "click")
    assert not isinstance(caught.value, BadRecord)


def test_avro_without_a_registry_names_the_setting():
    with pytest.raises(BadRecord, match=r"input\.schema_registry"):
        record_parser(settings_with())(framed(1), "click")
