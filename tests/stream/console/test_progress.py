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
