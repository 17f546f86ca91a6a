"""The server's OpenAPI document, generated from the types that it validates and answers with."""

from functools import cache
from importlib.metadata import version
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from stream.events.schema import MAX_RECORD_BYTES, Impression
from stream.serving.answers import Answer

DECIDE_PATH, BATCH_PATH = "/v1/decide", "/v1/decide/batch"
MAX_BATCH = 1_000
MAX_BATCH_BYTES = 32 << 20


class Batch(TypedDict):
    requests: Annotated[list[Impression], Field(max_length=MAX_BATCH)]


class Answers(TypedDict):
    """One answer for each request, in order. An invalid request gets its slate back, with an `error`."""

    answers: list[Answer]


class Refusal(TypedDict):
    """Show the slate, and log no decision."""

    error: str


@cache
def document(with_token: bool) -> dict[str, Any]:
    adapters: list[Any] = [(shape, "validation", TypeAdapter(shape)) for shape in (Batch, Answers, Refusal)]
    schemas = TypeAdapter.json_schemas(adapters, ref_template="#/components/schemas/{model}")[1]["$defs"]
    schemas["Impression"]["required"].remove("ts")  # a live request happens now
    del schemas["Impression"]["properties"]["decision"], schemas["Decision"]

    decide = _post("decide", "Say which ads of one slate to show.", Impression, Answer, MAX_RECORD_BYTES, with_token)
    decide["responses"]["422"] = _content("The impression is invalid. `shown` has its slate, and `error` why.", Answer)
    batch = _post("decideBatch", "The same for many slates.", Batch, Answers, MAX_BATCH_BYTES, with_token)
    return {
        "openapi": "3.1.0",
        "info": {"title": "swing", "version": version("ad-swing")},
        "paths": {
            DECIDE_PATH: {"post": decide},
            BATCH_PATH: {"post": batch},
            "/healthz": _get("health", {"200": "The server is running."}),
            "/readyz": _get("readiness", {"200": "The gate's state.", "503": "It has yet to look for a model."}),
            "/metrics": _get("metrics", {"200": "Metrics for Prometheus."}),
        },
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _post(name: str, summary: str, body: type, answer: type, max_bytes: int, with_token: bool) -> dict[str, Any]:
    responses = {
        "200": _content("Show `shown`, and log it and `decision` with the impression.", answer),
        "400": _content("The body is not a JSON object of this kind.", Refusal),
        "401": _content("The token is missing or wrong.", Refusal),
        "413": _content(f"The body is larger than {max_bytes} bytes, or has too many requests.", Refusal),
    }
    return {
        "operationId": name,
        "summary": summary,
        "security": [{"token": []}] if with_token else [],
        "requestBody": _content("`shown` is the slate that the ad server means to show.", body) | {"required": True},
        "responses": responses,
    }


def _get(name: str, responses: dict[str, str]) -> dict[str, Any]:
    return {
        "get": {"operationId": name, "responses": {code: {"description": text} for code, text in responses.items()}}
    }


def _content(description: str, shape: type) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{shape.__name__}"}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
