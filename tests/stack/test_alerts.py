import re

import pytest
import yaml

from deploy import metrics_reference
from deploy.stack import ROOT
from stream.metrics.totals import UNJOINED
from tests.stack.tools import run

FOLDER = ROOT / "deploy" / "prometheus"
RULES = {
    rule["alert"]: rule
    for group in yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
}
CASES = yaml.safe_load((FOLDER / "alerts_test.yml").read_text())["tests"]


def test_promtool_accepts_the_configuration_and_its_rules():
    assert f"{len(RULES)} rules found" in run("promtool", "check", "config", FOLDER / "prometheus.yml")


def test_alerts_fire_and_stay_quiet_as_their_cases_say():
    assert "SUCCESS" in run("promtool", "test", "rules", FOLDER / "alerts_test.yml")


@pytest.mark.parametrize("name", RULES)
def test_an_alert_has_both_kinds_of_case_and_a_runbook_entry(name):
    fires = {
        bool(check["exp_alerts"]) for case in CASES for check in case["alert_rule_test"] if check["alertname"] == name
    }
    assert fires == {True, False}
    assert RULES[name]["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
    assert f"\n## {name}\n" in (ROOT / "docs" / "runbook.md").read_text()


def test_alerts_read_only_metrics_that_exist():
    read = set(re.findall(r"swing_\w+", " ".join(rule["expr"] for rule in RULES.values())))
    assert read <= set(re.findall(r"swing_\w+", metrics_reference.text()))
    assert "|".join(UNJOINED) in RULES["SwingJoinRateFell"]["expr"]
