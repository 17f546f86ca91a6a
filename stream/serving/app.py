"""The HTTP routes."""

import asyncio
from hmac import compare_digest
from math import isnan
from time import perf_counter
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic_core import from_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from stream.events.schema import MAX_RECORD_BYTES
from stream.serving.answers import Answer
from stream.serving.gate import Gate
from stream.serving.metrics import ServerMetrics
from stream.serving.openapi import BATCH_PATH, DECIDE_PATH, MAX_BATCH, MAX_BATCH_BYTES, document
from stream.serving.turns import Turns

_PER_TURN = 128
"""Of a batch's requests, so that single ones do not wait behind all of it."""
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode


def application(gate: Gate, token: str | None = None) -> Starlette:
    """With a `token`, the decision routes want it. The others tell nothing about any request, and stay open."""
    routes = _Routes(gate, token)
    return Starlette(
        routes=[
            Route(DECIDE_PATH, routes.decide, methods=["POST"]),
            Route(BATCH_PATH, routes.decide_batch, methods=["POST"]),
            Route("/healthz", routes.health),
            Route("/readyz", routes.readiness),
            Route("/metrics", routes.metrics),
            Route("/openapi.json", routes.openapi),
        ],
        exception_handlers={HTTPException: _refusal},
    )


class _Routes:
    def __init__(self, gate: Gate, token: str | None) -> None:
        self._gate, self._token = gate, token.encode() if token else None
        self._turns, self._metrics = Turns(gate), ServerMetrics(gate)

    async def decide(self, request: Request) -> Response:
        started_s = perf_counter()
        answer = await self._turns.decide(await self._read(request, MAX_RECORD_BYTES))
        self._metrics.add("decide", perf_counter() - started_s, (answer,))
        return _json(answer, 422 if "error" in answer else 200)

    async def decide_batch(self, request: Request) -> Response:
        started_s = perf_counter()
        impressions = (await self._read(request, MAX_BATCH_BYTES)).get("requests")
        if not isinstance(impressions, list):
            raise HTTPException(400, 'the body should look like {"requests": [...]}')
        if len(impressions) > MAX_BATCH:
            raise HTTPException(413, f"a batch has at most {MAX_BATCH} requests, not {len(impressions)}")
        answers: list[Answer] = []
        for first in range(0, len(impressions), _PER_TURN):
            answers += self._gate.decide_many(impressions[first : first + _PER_TURN])
            await asyncio.sleep(0)
        self._metrics.add("batch", perf_counter() - started_s, answers)
        return _json({"answers": answers})

    async def health(self, _: Request) -> Response:
        return Response()

    async def readiness(self, _: Request) -> Response:
        """A server without a model is ready too, once it has looked for one: its answer is to show."""
        status = self._gate.status()
        body = status._asdict() | {"age_s": None if isnan(status.age_s) else round(status.age_s, 1)}
        del body["problems"]  # they name files and brokers, which is for the log
        return _json(body | {"source_up": not status.problems}, 200 if status.ready else 503)

    async def metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def openapi(self, _: Request) -> Response:
        return _json(document(self._token is not None))

    async def _read(self, request: Request, max_bytes: int) -> dict[str, Any]:
        if self._token:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(given.strip().encode("latin-1"), self._token):
                raise HTTPException(
                    401, "send the token as `Authorization: Bearer ...`", {"WWW-Authenticate": "Bearer"}
                )
        try:
            body = _parsed(await _body(request, max_bytes))
        except ValueError as error:
            raise HTTPException(400, f"the body is not JSON: {error}") from None
        if not isinstance(body, dict):
            raise HTTPException(400, "the body should be a JSON object")
        return body


async def _body(request: Request, max_bytes: int) -> bytearray:
    body, more = bytearray(), True
    while more:
        message = await request.receive()  # if the caller has left, this ends the body
        body += message.get("body", b"")
        more = message.get("more_body", False)
        if len(body) > max_bytes:
            raise HTTPException(413, f"the body is larger than {max_bytes} bytes")
    return body


def _parsed(body: bytearray) -> Any:
    try:
        return _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return from_json(body)  # slower, but it reads NaN as logs may, and says where a fault is


def _json(value: object, status: int = 200, headers: Any = None) -> Response:
    return Response(_encode(value), status, headers, "application/json")


async def _refusal(_: Request, error: Any) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)
