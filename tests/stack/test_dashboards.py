import pytest

from deploy import metrics_reference
from deploy.dashboards.__main__ import FOLDER, files
from tests.stack.panels import DASHBOARDS, panels


def test_the_committed_json_is_what_the_generator_writes():
    assert {path: path.read_text() for path in FOLDER.iterdir()} == files(), "run `make dashboards`"


def test_the_metric_reference_is_current():
    assert metrics_reference.PATH.read_text() == metrics_reference.text(), "run `make dashboards`"


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_panel_has_a_unit_and_says_what_bad_looks_like(name):
    for title, panel in panels(name).items():
        assert panel["fieldConfig"]["defaults"]["unit"], title
        assert "Bad: " in panel["description"], title


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_leads_with_one_row_of_single_figures(name):
    first_row = [panel for panel in panels(name).values() if panel["gridPos"]["y"] == 1]
    assert {panel["type"] for panel in first_row} == {"stat"}
    assert sum(panel["gridPos"]["w"] for panel in first_row) == 24


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_tile_the_grid_under_titles_of_their_own(name):
    every = DASHBOARDS[name]["panels"]
    places = [panel["gridPos"] for panel in every]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]
    assert len({panel["title"] for panel in every}) == len({panel["id"] for panel in every}) == len(every)
