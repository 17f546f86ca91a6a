import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from stream.events.parse import KINDS
from stream.inputs.schemas import schema_text
from stream.settings.inputs import InputSettings, MappingSettings
from tests.logs import read_files, traffic

DOCS = Path(__file__).parents[3] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("kind", KINDS)
def test_the_published_schemas_are_current(kind):
    published = (DOCS / "schemas" / f"{kind}.json").read_text("utf-8")
    assert json.loads(published) == json.loads(schema_text(kind)), "run: python -m stream.inputs.schemas docs/schemas"


def test_the_schemas_accept_events_and_refuse_a_click_without_its_ad():
    validators = {kind: jsonschema.Draft202012Validator(json.loads(schema_text(kind))) for kind in KINDS}
    documented = map(json.loads, examples("events.md", "json")[0].splitlines())
    assert all(validators[event["type"]].is_valid(event) for event in [*traffic(5), *documented])
    assert validators["click"].is_valid({"request_id": 7, "ad_id": "7", "ts": 1797000000})
    assert not validators["click"].is_valid({"request_id": 7, "ts": 1797000000})


def test_the_examples_of_events_tables_and_a_mapping_are_read(tmp_path):
    events = read_files(tmp_path, {"events": examples("events.md", "json")[0]})
    assert (events.records, events.rejected, events.slates()) == (4, {}, [[1, 0]])
    rows = read_files(tmp_path, {"rows": examples("inputs.md", "csv")[0]})
    assert (rows.slates(), len(rows.clicks), rows.rejected) == ([[1, 2, 0]], 1, {})
    flags = {
        f"mapping.{name}": value for name, value in tomllib.loads(examples("inputs.md", "toml")[0])["mapping"].items()
    }
    mapped = read_files(tmp_path, {"theirs": examples("inputs.md", "json")[0]}, flags)
    assert (mapped.slates(), mapped.clicks, mapped.rejected) == ([[1, 0]], events.clicks, {})


def test_every_setting_is_documented():
    page = (DOCS / "inputs.md").read_text("utf-8")
    names = [*InputSettings.model_fields, *MappingSettings.model_fields]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}`", page)] == []
