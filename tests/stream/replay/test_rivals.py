from stream.replay import rivals
from tests.replays import QUICK, replay, simulator, write
from tests.stages import click, impression


def test_a_named_classifier_learns_beside_the_others(tmp_path):
    log = write(tmp_path / "log", simulator(4000).lines())
    options = ("--set", "features.only=cms.slate,cos_title.slate,query_unknown,idf_overlap.slate")
    models = replay(log, *QUICK, *options, "--classifier", "GaussianNB").json["models"]
    assert list(models) == ["logistic", "perceptron", "GaussianNB"] and models["GaussianNB"]["auc"] > 0.55


def test_it_learns_only_from_windows_that_have_closed(tmp_path, monkeypatch):
    gaps = []

    class Spy:
        learned = 0

        def __init__(self, *_):
            pass

        def learn(self, rows, *_):
            self.learned += len(rows)

        def predict(self, rows):
            gaps.append((len(rows), self.learned))
            return [0.5] * len(rows)

    monkeypatch.setattr(rivals, "Named", Spy)
    events = [impression(n, n) for n in range(4000)] + [click(n, n) for n in range(0, 4000, 10)]
    replay(write(tmp_path / "log", events), "--classifier", "spy")
    first_request = 4000
    assert gaps
    for size, learned in reversed(gaps):
        first_request -= size
        assert 0 < learned <= first_request - 600 + 1
