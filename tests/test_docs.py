"""The examples in the README and the docs, run on small simulated files."""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from deploy import settings_reference
from features.categories.taxonomy import parse_taxonomy
from stream import Gate
from stream.cli import main
from stream.events.parse import parse_json
from stream.settings import load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_A_SERVER_OR_PUBLIC_DATA = re.compile(r"swing (topics|send|worker|serve|models)|--kafka|--brokers|train\.csv")
"""These commands are only parsed here. Other tests run their like against real Kafka and servers."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def swing(arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"swing {shlex.join(arguments)}\n{result.output}"
    return result.stdout


@pytest.fixture(scope="module")
def log_lines():
    return swing(["simulate", "-o", "-", "--requests", "400", "--ads", "100", "--rate", "0.2"]).splitlines(
        keepends=True
    )


@pytest.fixture
def folder(tmp_path, monkeypatch, log_lines):
    """Holds the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    ads = [line for line in log_lines if json.loads(line)["type"] == "ad"]
    files = dict.fromkeys(
        ["logs/a.jsonl", "week/a.jsonl", "exports/a.jsonl", "last-week/a.jsonl", "this-week/a.jsonl"], log_lines
    )
    files |= {"monday/a.jsonl": log_lines[:300], "tuesday/a.jsonl": log_lines[300:], "catalogue.jsonl": ads}
    files |= {"last-week.jsonl": [*log_lines, blocks(ROOT / "README.md", "json")[0]], "searches.txt": ["ski wax\n"]}
    rows = [
        f"ski {query},ski {query * (query % 2)} item {ad},{query % 2 * 2 + ad % 2}\n"
        for query in range(40)
        for ad in range(5)
    ]
    files |= {
        "judgments.csv": ["query,title,grade\n", *rows],
        "swing.toml": [],
        "train.csv.zip": [],
        "impression.json": [],
    }
    for name, lines in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("".join(lines), encoding="utf-8")
    swing(["replay", "logs", "--save-model", "model.swing"])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh") + blocks(page, "python")], ids=lambda page: page.name
)
@pytest.mark.usefixtures("folder")
def test_commands_and_programs_run(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    for line in (line for line in lines if line.startswith("swing ")):
        name, *arguments = (word for word in shlex.split(line, comments=True)[1:] if word != "&")
        if NEEDS_A_SERVER_OR_PUBLIC_DATA.search(line):
            main.get_command(None, name).make_context(name, arguments)
        else:
            swing([name, *arguments, *(["--requests", "400", "--ads", "200"] if name == "simulate" else [])])
    for program in blocks(page, "python"):
        names = {}
        exec(program, names)
        if "gate" in names:
            assert names["answer"]["decision"]["reason"] == "warming_up"
            names["gate"].close()


def test_settings_and_events_are_valid(tmp_path):
    for text in (text for page in PAGES for text in blocks(page, "toml")):
        (tmp_path / "swing.toml").write_text(text, encoding="utf-8")
        assert load_settings(tmp_path / "swing.toml", environ={}).model_fields_set
    assert [parse_json(line)["type"] for line in blocks(ROOT / "README.md", "json")[0].splitlines()] == [
        "impression",
        "click",
    ]


@pytest.mark.usefixtures("folder")
def test_outputs_have_the_fields_that_are_shown():
    decision, answer = (json.loads(blocks(ROOT / "docs" / name, "json")[0]) for name in ("backtest.md", "live.md"))
    assert json.loads(swing(["replay", "logs", "--decisions", "-"]).splitlines()[0]).keys() == decision.keys()
    assert Gate().decide({"request_id": 1, "ads": []})["decision"].keys() == answer["decision"].keys()


def test_the_taxonomy_has_its_second_parent():
    goggles = parse_taxonomy(blocks(ROOT / "docs" / "categories.md", "text")[0]).find("Goggles")
    assert [parent.name for parent in goggles.parents] == ["Skiing", "Snowboarding"]


def test_the_architecture_names_code_that_exists():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert all((ROOT / path).exists() for path in re.findall(r"`((?:stream|features|tests)/[\w/.]*)`", text))
    named = re.findall(r"`[\w.]*?(\w+)` (?:in |\()`([\w/]+\.py)`", text)
    assert named and all(name in (ROOT / path).read_text(encoding="utf-8") for name, path in named)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    page.name
                )


def test_the_settings_reference_is_current():
    assert settings_reference.PATH.read_text(encoding="utf-8") == settings_reference.reference(), (
        "run `make dashboards`"
    )
