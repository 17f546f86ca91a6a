from stream.console import progress


def test_time_left_leaves_out_a_slow_start(monkeypatch, capsys):
    shown = progress.Progress()
    monkeypatch.setattr(progress, "monotonic", lambda: 0)
    shown.stage("Learning", 1000)
    assert shown.line(20) == "Learning: 0:00:20 so far"
    monkeypatch.setattr(progress, "monotonic", lambda: 20)
    shown.advance(100)
    shown.advance(300)
    assert shown.line(23) == "Learning: 40%, 0:00:06 left"
    assert capsys.readouterr() == ("", "Learning...\n")


def test_time_left_leaves_out_an_early_pause(monkeypatch):
    shown = progress.Progress()
    monkeypatch.setattr(progress, "monotonic", lambda: 0)
    shown.stage("Learning", 1000)
    shown.advance(10)
    shown.advance(20)
    assert shown.line(15) == "Learning: 0:00:15 so far"
    monkeypatch.setattr(progress, "monotonic", lambda: 20)
    shown.advance(70)
    shown.advance(300)
    assert shown.line(23) == "Learning: 40%, 0:00:06 left"
