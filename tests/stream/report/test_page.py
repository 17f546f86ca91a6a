import html
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from stream.settings import load_settings
from tests.replays import QUICK, coin_gate, replay, simulator, write
from tests.stages import impression

HOSTILE = '<a href="//x">y</a></script><img src=x onerror="document.title=1">{{7*7}}'
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --dump-dom"
CHARTS = 13


@pytest.fixture
def rendered(tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("tests of the report in a browser need chromium on PATH")

    def render(page):
        """The document once its scripts have run, without them."""
        (tmp_path / "page.html").write_text(page, "utf-8")
        root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [
            browser,
            *FLAGS.split(),
            *root,
            f"--user-data-dir={tmp_path}/profile",
            (tmp_path / "page.html").as_uri(),
        ]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout
        return re.sub(r"<script.*?</script>", "", dom, flags=re.S)

    return render


@pytest.fixture(scope="module")
def hostile_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    events = list(simulator(6000, decide=coin_gate(0.9), outcomes=0.1).events())
    for event in events:
        if event["type"] == "ad":
            event |= {"title": f"{event['title']} {HOSTILE}", "advertiser_id": HOSTILE * int(event["id"][-1] < "5")}
        if event["type"] == "outcome":
            event["name"] = HOSTILE
        if event["type"] == "impression":
            event |= {"query": HOSTILE + event["query"], "placement": HOSTILE}
            event["ads"][0]["source"] = HOSTILE
    replay(write(folder / "log", events), *QUICK, "--coverage", 0.7, "--html", folder / "page")
    return (folder / "page").read_text("utf-8")


def test_every_chart_is_drawn_from_the_one_file(rendered, hostile_page):
    dom = rendered(hostile_page)
    assert 'data-drawn="all"' in dom
    assert dom.count('class="chart js-plotly-plot"') == dom.count('class="chart') == CHARTS
    assert not re.search(r"<(link|img|iframe)\b", dom) and "default-src 'none'" in dom


def test_hostile_text_stays_text_even_without_the_security_policy(rendered, hostile_page):
    unguarded = re.sub(r'<meta http-equiv="Content-Security-Policy".*?>', "", hostile_page, count=1)
    by_placement = '<script>document.getElementById("cms-split").value = "placements"; drawCms()</script>'
    dom = rendered(unguarded + by_placement)
    assert "<title>swing backtest</title>" in dom and 'data-drawn="all"' in dom
    assert not re.search(r"<(a|img)\b", re.sub(r'="[^"]*"', "", dom))
    assert html.unescape(dom).count(HOSTILE) > 15
    assert HOSTILE[:19] in html.unescape(re.findall(r'class="legendtext".*?>([^<]*y&lt;[^<]*)</text>', dom)[0])


def test_the_settings_to_paste_are_those_that_ran(hostile_page, tmp_path):
    text = html.unescape(re.search(r"<pre>(.*?)</pre>", hostile_page, re.S)[1])
    (tmp_path / "swing.toml").write_text(text)
    assert tomllib.loads(text)["join"] == {"window": 60, "grace": 10}
    assert load_settings(tmp_path / "swing.toml", environ={}).policy.objective == ("coverage", 0.7)


def test_a_log_with_nothing_in_it_gets_an_honest_page(tmp_path):
    replay(write(tmp_path / "log", [impression(shown=[])]), "--html", tmp_path / "page")
    page = (tmp_path / "page").read_text("utf-8")
    assert "No click joined" in page and "Settings to paste" not in page
