import gzip

import pytest
from click.testing import CliRunner

from features.statistics.corpus import TERM_CELLS
from features.text import term_id
from stream.cli import main
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.learner import Learner, first_state
from stream.settings import load_settings
from tests.logs import json_lines, parquet

EVENTS = [
    {"type": "ad", "id": "a", "title": "Old sled"},
    {"type": "ad", "id": "a", "title": "Ski wax", "ts": 5},
    {"type": "ad", "id": "b", "title": "Ski boots"},
    {"type": "ad", "id": "c", "title": "Ski poles"},
    {"type": "ad", "id": "c", "deleted": True, "ts": 5},
    {
        "type": "impression",
        "request_id": 1,
        "ts": 9,
        "query": "ski",
        "ads": [{"id": "a"}, {"id": "d", "title": "Ski hat"}],
    },
    {"type": "click", "request_id": 1, "ts": 10, "ad_id": "a"},
]


@pytest.fixture
def index(tmp_path, monkeypatch):
    def index(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(main, ["index", "-o", "index.swing", *arguments], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    return index


def cell(word):
    return term_id(word) % TERM_CELLS


def test_a_learner_starts_with_the_current_ads_and_the_queries_and_no_model(index):
    result = index({"log.jsonl": json_lines(EVENTS), "q.txt": "ski wax\nsofa\n"}, "log.jsonl", "--queries", "q.txt")
    assert "Ads: 3. Queries: 3." in result.stdout
    settings = load_settings(flags={"learning.start_from": "index.swing"}, environ={})
    version = Learner(settings, first_state(settings)).latest
    assert version.statistics.corpus.counts["ads"][[cell("ski"), cell("sled"), cell("pole")]].tolist() == [3, 0, 0]
    assert version.statistics.query_log.terms[cell("ski")] == 2
    assert not (version.model.deciding or version.model.clicks or version.statistics.history["clicks"].any())


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("q.txt", "ski, wax\n\nsofa", []),
        ("q.txt.gz", gzip.compress("\ufeffski wax\r\nsofa\r\n".encode()), []),
        ("q.txt", "ski wax\nsofa".encode("utf-16"), ["--encoding", "utf-16"]),
        ("q.csv", "Query\nski wax\nsofa\n", []),
        ("q.csv", "Searches\n\nday;Query\nmonday;ski wax\nmonday;sofa\n", []),
        ("q.tsv", "day\tterm\nmonday\tski wax\nmonday\tsofa\n", ["--query-column", "term"]),
        ("q.parquet", parquet([{"query": "ski wax"}, {"query": "sofa"}]), []),
    ],
    ids=range(7),
)
def test_a_query_log_may_be_lines_or_a_table(index, tmp_path, name, content, flags):
    assert "Queries: 2." in index({name: content}, "--queries", name, *flags).stdout
    counts = ModelFile.load(tmp_path / "index.swing").version.statistics.query_log.terms
    assert counts[[cell("ski"), cell("wax"), cell("sofa")]].sum() == counts.sum() == 3


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("day,term\nmonday,ski\n", ["--queries", "in.csv"], "give --query-column"),
        ("caf\xe9\n".encode("latin-1"), ["--queries", "in.csv"], "encoding"),
        ("x" * 30_000, ["--queries", "in.csv"], "in.csv:1: the query is longer"),
        (json_lines(EVENTS), ["--queries", "in.csv"], "this is JSON"),
        (json_lines(EVENTS[-1:]), ["in.csv"], "no ad with text and no query"),
        ("ski\n", ["--queries", "in.csv", "-o", "in.csv"], "is also an input"),
        ("", [], "Give FILES"),
    ],
    ids=range(7),
)
def test_a_mistake_is_refused_and_writes_nothing(index, tmp_path, content, arguments, message):
    result = index({"in.csv": content}, *arguments)
    assert (result.exit_code != 0, message in result.stderr) == (True, True), result.output
    assert not (tmp_path / "index.swing").exists()
