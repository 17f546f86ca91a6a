import signal
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import pytest

from stream.simulate.settings import Faults
from tests.replays import QUICK, lines_of, replay, simulator, swing, write
from tests.stages import START_S, click, impression

POLICIES = ["always", "threshold", "cms", "logistic", "perceptron", "gate"]
FAULTS = Faults(duplicates=0.02, differing=0.01, disorder=5, late=0.02, orphans=0.02, unbillable=0.02, malformed=0.002)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("replay")


@pytest.fixture(scope="module")
def truth(folder):
    traffic = simulator(8000, FAULTS)
    write(folder / "log.jsonl", traffic.lines())
    return traffic.truth


@pytest.fixture(scope="module")
def log(folder, truth):
    return folder / "log.jsonl"


@pytest.fixture(scope="module")
def whole(folder, log):
    outputs = ["--decisions", folder / "decisions", "--rejects", folder / "rejects", "--save-model", folder / "model"]
    return replay(log, *QUICK, "--coverage", 0.7, "--details", *outputs)


def reconciles(found):
    return found["records"] == sum(found["used"].values()) + sum(found["rejected"].values())


def test_totals_are_exact_and_every_record_is_counted(whole, truth):
    found = whole.json
    assert (found["records"], found["requests"], found["clicks"]) == (truth.records, truth.requests, truth.clicks)
    assert whole.revenue == truth.revenue
    assert reconciles(found)
    assert found["rejected_revenue"]["click_not_billable"] > 0


def test_the_json_has_the_documented_names(whole):
    assert list(whole.json["policies"]) == list(whole.json["after_warm_up"]["policies"]) == POLICIES
    for figures in whole.json["policies"].values():
        names = ("coverage", "ctr", "ctr_lift", "adjusted_ctr_lift", "clicks_kept", "revenue_kept")
        assert all(isinstance(figures[name], float) for name in names)
    for model in whole.json["models"].values():
        assert model["auc"] > 0.55 and model["normalized_entropy"] < 1.05 and 0.8 < model["calibration"] < 1.2


def test_decisions_agree_with_the_figures(whole, folder):
    lines, found = lines_of(folder / "decisions"), whole.json
    assert len({line["request_id"] for line in lines}) == len(lines) == found["requests"]
    assert sum(line["swing"] for line in lines) / len(lines) == pytest.approx(found["policies"]["gate"]["coverage"])
    assert sum(line["ads_kept"] for line in lines) == found["policies"]["gate"]["ads_shown"]
    assert Counter(line["phase"] for line in lines)["deciding"] == found["after_warm_up"]["requests"]
    assert all(line["swing"] for line in lines if line["phase"] != "deciding")
    scored = [line for line in lines if line["phase"] != "cold"]
    calibration = sum(line["p_click"] for line in scored) / sum(line["clicked"] for line in scored)
    assert calibration == pytest.approx(found["models"]["logistic"]["calibration"])


def test_the_json_repeats_to_the_byte_whatever_the_file_and_its_order(whole, log, tmp_path):
    backwards = write(tmp_path / "other.jsonl", reversed(log.read_bytes().splitlines()))
    assert replay(backwards, *QUICK, "--coverage", 0.7, "--details").text == whole.text


def test_the_console_gives_the_answer_in_80_columns(whole):
    assert whole.json["answer"]["verdict"] == "gain"
    assert whole.json["answer"]["headline"] in whole.words
    result = whole.console[whole.console.index("\n\n") :].splitlines()
    assert max(map(len, result)) <= 80 and "…" not in "".join(result)
    assert set(POLICIES) <= {line.split()[0] for line in result if line}


def test_malformed_records_are_set_aside_with_their_lines(whole, folder, log, truth):
    rejects, lines = lines_of(folder / "rejects"), log.read_bytes().split(b"\n")
    assert len(rejects) == truth.faults["malformed"] > 5
    for reject in rejects:
        file, _, line = reject["place"].rpartition(":")
        assert file == str(log) and lines[int(line) - 1].decode(errors="replace").startswith(reject["text"])
    assert sum(f"{reject['place']}: {reject['reason']}" in whole.console for reject in rejects) == 5


def test_a_variant_equals_its_own_run(whole, log):
    both = replay(log, *QUICK, "--compare", "policy.coverage=0.7").json
    assert both["setup"]["objective"] == "keep_revenue"
    assert both["compared"]["policy.coverage=0.7"]["after_warm_up"] == whole.json["after_warm_up"]


def test_a_saved_model_decides_from_the_first_request(whole, folder, log):
    found = replay(log, *QUICK, "--model", folder / "model").json
    assert found["after_warm_up"]["requests"] == found["requests"]
    assert found["setup"]["target"] == 0.7
    assert any("flatter" in warning for warning in found["warnings"])
    for option in ("--coverage", "--cms-cutoff"):
        assert "--start-from" in swing("replay", log, "--model", folder / "model", option, 0.5).output


def test_a_model_to_start_from_decides_on_the_next_day_at_once(whole, folder, tmp_path):
    log = write(tmp_path / "log", simulator(1500, start="2026-01-06").lines())
    found = replay(log, *QUICK, "--coverage", 0.7, "--start-from", folder / "model").json
    assert found["after_warm_up"]["requests"] == 1500 and not found["warnings"]


def test_a_sample_takes_whole_users_and_blames_no_click(tmp_path):
    events = [impression(f"r{n}", n, user_id=f"u{n % 100}") for n in range(500)]
    events += [click(f"r{n}", n + 1, price=1) for n in range(500)]
    found = replay(write(tmp_path / "log", events), "--sample", "30%", "--decisions", tmp_path / "decisions").json
    users = Counter(int(line["request_id"][1:]) % 100 for line in lines_of(tmp_path / "decisions"))
    assert set(users.values()) == {5} and 15 < len(users) < 45
    left_out = 500 - found["requests"]
    assert found["rejected"] == {"outside_sample": left_out, "click_outside_selection": left_out}
    assert found["revenue"] + found["rejected_revenue"]["click_outside_selection"] == 500
    assert reconciles(found) and not found["warnings"]


def test_a_time_range_keeps_the_clicks_that_come_after_it(tmp_path):
    events = [event for n in range(100) for event in (impression(n, n * 100), click(n, n * 100 + 250, price=1))]
    found = replay(write(tmp_path / "log", events), "--since", START_S + 2000, "--until", START_S + 3000).json
    assert (found["requests"], found["clicks"], found["records"]) == (10, 10, 200)
    assert found["revenue"] + sum(found["rejected_revenue"].values()) == 100
    assert reconciles(found) and not found["warnings"]


def test_revenue_keeps_digits_that_a_float_would_lose(tmp_path):
    events = [impression(n) for n in range(3)] + [click(0, price=999_999_999), click(1, price=1e-9), click(2)]
    found = replay(write(tmp_path / "log", events))
    assert found.revenue == Decimal("999999999.000000001")
    assert found.json["missing_prices"] == 1
    assert found.json["models"]["logistic"]["auc"] is None
    assert found.json["answer"]["verdict"] == "too_little_data"


def test_no_joined_click_is_said_loudly(tmp_path):
    found = replay(write(tmp_path / "log", [impression("r"), click("other")]))
    assert "WARNING: No click joined" in found.words and "1 click_without_impression" in found.words


@pytest.mark.parametrize(
    ("records", "cause"),
    [([], "empty"), ([click()], "1 clicks, ads or outcomes"), ([{"type": "impression"}], "1 missing_field")],
)
def test_a_log_without_an_impression_fails_and_leaves_only_the_rejects(tmp_path, records, cause):
    outputs = [part for name in ("json", "html", "decisions", "rejects") for part in (f"--{name}", tmp_path / name)]
    result = swing("replay", write(tmp_path / "log.jsonl", records), *outputs)
    assert result.exit_code == 1 and cause in result.output
    assert {path.name for path in tmp_path.iterdir()} == {"log.jsonl", "rejects"}


def test_text_is_neither_markup_nor_an_escape(tmp_path):
    log = write(tmp_path / "[red]\x1b[2J.jsonl", [impression(), b'{"type": "\\u001b[31m[/x]"}'])
    console = replay(log).console
    assert "\x1b" not in console and "[red]\\x1b[2J.jsonl:2" in console


@pytest.mark.parametrize("output", ["--json", "--html", "--decisions", "--rejects", "--save", "--save-model"])
@pytest.mark.parametrize("victim", ["log.jsonl", "swing.toml"])
def test_no_output_replaces_an_input(tmp_path, output, victim):
    write(tmp_path / "log.jsonl", [impression()])
    (tmp_path / "swing.toml").write_text("[join]\n")
    before = (tmp_path / victim).read_bytes()
    result = swing("replay", tmp_path / "log.jsonl", "--config", tmp_path / "swing.toml", output, tmp_path / victim)
    assert result.exit_code == 1 and (tmp_path / victim).read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sample", "10"], "at most 1"),
        (["--since", "yesterday"], "ISO 8601"),
        (["--since", "2026-02-01", "--until", "2026-01-01"], "before --until"),
        (["--since", "2100-01-01"], "1 outside_time_range"),
        (["--compare", "join.window=1m"], "within one pass"),
        (["--compare", "policy.coverge=0.5"], "policy.coverage"),
        (["--json", "-", "--decisions", "-"], "Standard output"),
        (["--kafka"], "either"),
        (["--classifier", "HoefdingTreeClassifier"], "HoeffdingTreeClassifier"),
    ],
)
def test_a_wrong_option_names_its_cause(tmp_path, arguments, cause):
    result = swing("replay", write(tmp_path / "log", [impression()]), *arguments)
    assert result.exit_code != 0 and cause in result.output


def test_a_tiny_replay_imports_nothing_heavy(tmp_path):
    log = write(tmp_path / "log", [impression(), click()])
    code = "import sys; from stream.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, "replay", log], capture_output=True, text=True, check=True)
    assert not {"river", "pandas", "sklearn", "plotly", "jinja2", "kafka"} & set(ran.stdout.splitlines()[-1].split())


def test_a_time_range_of_kafka_equals_that_of_the_file(kafka_environment, tmp_path):
    events = [event for n in range(60) for event in (impression(n, n * 100), click(n, n * 100 + 250, price=0.1))]
    log, span = write(tmp_path / "log", events), ("--since", START_S + 2000, "--until", START_S + 3000)
    assert swing("send", log, env=kafka_environment).exit_code == 0
    from_kafka, from_file = replay("--kafka", *span, env=kafka_environment).json, replay(log, *span).json
    assert from_kafka["requests"] == 10 and reconciles(from_kafka)
    assert all(from_kafka[name] == from_file[name] for name in ("clicks", "revenue", "policies"))


def test_the_demo_says_that_it_is_simulated(tmp_path):
    result = swing("demo", "--requests", 500, "--html", tmp_path / "report.html")
    assert result.exit_code == 0 and "Simulated traffic" in result.stdout and "500 requests" in result.stdout
    assert "Simulated traffic" in (tmp_path / "report.html").read_text("utf-8")


def test_sigterm_leaves_no_half_written_file(tmp_path):
    command = [sys.executable, "-m", "stream", "replay", "-", "--decisions", tmp_path / "decisions.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == b"Reading...\n"
        assert list(tmp_path.iterdir())
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert not list(tmp_path.iterdir())
