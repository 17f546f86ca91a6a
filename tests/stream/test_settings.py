import pytest

from stream.errors import SwingError
from stream.settings import load_settings


@pytest.fixture
def file(tmp_path):
    return tmp_path / "swing.toml"


def test_flags_beat_variables_which_beat_the_file(file):
    file.write_text('[join]\nwindow = "5m"\ngrace = 1\n[policy]\nholdout = 0.1\nkeep_revenue = 0.9\n')
    environ = {"SWING_JOIN_GRACE": "2", "SWING_POLICY_HOLDOUT": "0.2"}
    settings = load_settings(file, {"policy.holdout": "30%", "policy.coverage": 0.5}, environ)
    assert (settings.join.window, settings.join.grace, settings.policy.holdout) == (300, 2, 0.3)
    assert settings.policy.objective == ("coverage", 0.5)


def test_a_file_as_windows_saves_it(file):
    file.write_bytes(b'\xef\xbb\xbf[Join]\r\n\r\nWindow = "5 min"\r\n')
    assert load_settings(file, environ={}).join.window == 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[join]\nwindw = 5", "Did you mean 'join.window'"),
        ("coverage = 0.5", "Did you mean 'policy.coverage'"),
        ("[policy]\ncoverage = 60", "swing.toml: policy.coverage: Input should be less than or equal to 1"),
        ('[policy]\ncoverage = "most"', "a share such as"),
        ("[policy]\ncoverage = 0,6", "line 2"),
        ("[policy]\ncoverage = 0.6\nkeep_revenue = 0.9", "both objectives"),
        ('[join]\nwindow = "soon"', "a duration such as"),
    ],
)
def test_a_mistake_is_named(file, text, message):
    file.write_text(text)
    with pytest.raises(SwingError, match=message):
        load_settings(file, environ={})


def test_a_mistyped_variable_is_refused_but_those_of_kubernetes_are_not():
    with pytest.raises(SwingError, match="Did you mean 'SWING_JOIN_WINDOW'"):
        load_settings(environ={"SWING_JOIN_WINDW": "5"})
    assert (
        load_settings(environ={"SWING_SERVE_PORT": "tcp://10.0.0.1:80", "SWING_SERVICE_HOST": "x"}).serve.port == 8080
    )
