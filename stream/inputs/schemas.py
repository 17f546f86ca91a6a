"""The events' JSON Schemas. `python -m stream.inputs.schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path

from pydantic import TypeAdapter

from stream.events.parse import KINDS
from stream.files import whole_file


def schema_text(kind: str) -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **TypeAdapter(KINDS[kind]).json_schema()}
    return json.dumps(schema, indent=2).encode() + b"\n"


if __name__ == "__main__":
    for name in KINDS:
        with whole_file(Path(sys.argv[1]) / f"{name}.json") as file:
            file.write(schema_text(name))
