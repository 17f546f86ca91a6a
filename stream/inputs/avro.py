"""Avro records as Confluent's serializers frame them: a zero byte, the id of a schema in the registry, the data."""

import io
import json
from functools import lru_cache
from typing import Any

from stream.errors import BadRecord, SwingError
from stream.events.schema import MAX_RECORD_BYTES
from stream.settings.inputs import InputSettings

try:
    import fastavro
    from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
except ImportError as missing:
    raise SwingError(
        "input.schema_registry needs the avro extra: run pip install '.[avro]' in swing's source folder"
    ) from missing

_FRAME_BYTES = 5
_NO_SUCH_SCHEMA = 40403


class AvroDecoder:
    def __init__(self, settings: InputSettings) -> None:
        options: dict[str, object] = {"url": settings.schema_registry, "timeout": 10, "retries.wait.ms": 200}
        if settings.schema_registry_auth:
            options["basic.auth.user.info"] = settings.schema_registry_auth.get_secret_value()
        try:
            self._registry = SchemaRegistryClient(options)
        except ValueError as error:
            raise SwingError(f"input.schema_registry: {error}") from None
        self._schema = lru_cache(1024)(self._fetch)

    def decode(self, value: bytes) -> object:
        if len(value) > MAX_RECORD_BYTES:
            raise BadRecord("over_limit", f"the record is larger than {MAX_RECORD_BYTES} bytes")
        schema_id = int.from_bytes(value[1:_FRAME_BYTES])
        schema = self._schema(schema_id) if len(value) >= _FRAME_BYTES and schema_id < 2**31 else None
        if schema is None:
            raise BadRecord("invalid_avro", f"the registry has no Avro schema with the id {schema_id}")
        try:
            return fastavro.schemaless_reader(io.BytesIO(value[_FRAME_BYTES:]), schema, None)
        except (EOFError, ValueError, LookupError, ArithmeticError, MemoryError, RecursionError) as error:
            raise BadRecord("invalid_avro", f"does not fit schema {schema_id}: {error!r:.100}") from None

    def _fetch(self, schema_id: int) -> Any:
        """A registry that fails is no fault of the record, which must not be set aside for it."""
        try:
            schema = self._registry.get_schema(schema_id)
            return self._parsed(schema, {}) if schema.schema_type in (None, "AVRO") else None
        except Exception as error:  # the client lets its HTTP library's errors through
            if isinstance(error, SchemaRegistryError) and error.error_code == _NO_SUCH_SCHEMA:
                return None
            raise SwingError(f"the schema registry did not give schema {schema_id}: {error}") from error

    def _parsed(self, schema: Any, named: dict[str, Any]) -> Any:
        for reference in schema.references or ():
            if reference.name not in named:
                self._parsed(self._registry.get_version(reference.subject, reference.version).schema, named)
        return fastavro.parse_schema(json.loads(schema.schema_str), named)
