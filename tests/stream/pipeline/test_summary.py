"""A learner that gets summaries, beside one that gets every request."""

from dataclasses import fields, replace

import numpy as np
import pytest

from stream import codec
from stream.events.catalogue import Catalogue
from stream.events.pack import pack
from stream.events.parse import parse_object
from stream.examples import Examples
from stream.inputs.log import Log
from stream.lift.tally import Tally
from stream.pipeline.learner import Learner, first_state
from stream.pipeline.summary import Brief, Summary, summarize
from stream.policy.curves import EXPECTED
from stream.replay.backtest import Backtest, run
from stream.simulate.settings import Traffic
from stream.simulate.simulator import Simulator
from tests.stages import backtest_of, impression, settings_of

SETTINGS = settings_of(join__window=60, learning__max_rate=0.5, learning__batch=128)


def scored(events):
    catalogue, blocks = Catalogue(bounded=False), []
    backtest = Backtest(SETTINGS, catalogue)
    backtest.observers.append(lambda _, examples: blocks.append(examples))
    with Log(SETTINGS, on_reject=print) as log:
        log.add(pack([parse_object(event) for event in events]))
        run(log, SETTINGS, catalogue, [backtest], lambda _: None)
    return blocks


def taught(blocks, brief_of):
    learner = Learner(SETTINGS, first_state(SETTINGS))
    for examples in blocks:
        if brief := brief_of(learner):
            learner.add_summary(codec.loads(codec.dumps(summarize(examples, brief)), Summary))
        else:
            learner.add(examples)
    return learner


@pytest.fixture(scope="module")
def blocks():
    traffic = Traffic(requests=30_000, ads=500, rate=50, window=60, clicked=0.25, candidates=5)
    return scored(Simulator(traffic).events())


def assert_same_tally(one, other):
    """But for expected clicks, which rest on the position CTRs of the moment."""
    for part in fields(Tally):
        sums = [getattr(tally, part.name) for tally in (one, other)]
        if part.name in ("by_user", "by_placement", "curves"):
            assert sums[0][..., EXPECTED].sum() == pytest.approx(sums[1][..., EXPECTED].sum(), rel=0.05)
            sums = [np.delete(each, EXPECTED, axis=-1) for each in sums]
        np.testing.assert_allclose(*sums, rtol=1e-9, err_msg=part.name)


def test_a_busy_learner_measures_every_request_and_trains_on_the_same_rows(blocks):
    whole, spared = taught(blocks, lambda _: None), taught(blocks, Learner.brief)
    assert spared.brief().share == pytest.approx(8 * 0.5 / 50, rel=0.2)
    assert spared.knowledge.progress.requests < whole.knowledge.progress.requests / 2
    assert_same_tally(spared.ledger.tally, whole.ledger.tally)
    assert spared.knowledge.models.clicks == whole.knowledge.models.clicks
    assert np.array_equal(spared.knowledge.rows, whole.knowledge.rows)
    assert np.array_equal(spared.knowledge.statistics.corpus.counts, whole.knowledge.statistics.corpus.counts)


def test_a_sample_keeps_each_request_with_its_own_ads_rows_and_words(blocks):
    examples = blocks[-2]
    wanted = np.arange(len(examples)) % 3 == 0
    sample, rest = examples.only(wanted), examples.only(~wanted)
    assert np.array_equal(np.bincount(sample.owners(), sample.ads["clicked"]), sample.requests["clicks"])
    trained = examples.sampled[wanted[examples.sampled]]
    assert sample.requests[sample.sampled].tobytes() == examples.requests[trained].tobytes()
    assert len(sample.rows) + len(rest.rows) == len(examples.rows) > 0
    seen, all_seen = sample.observations, examples.observations
    assert np.array_equal(np.diff(seen.queries.bounds), np.diff(all_seen.queries.bounds)[wanted])
    clicked = np.repeat(np.diff(seen.queries.bounds), sample.requests["clicks"])
    assert np.array_equal(np.diff(seen.clicked_queries.bounds), clicked)
    assert len(seen.clicked_ads.bounds) == len(clicked) + 1


def test_halves_and_concatenated_blocks_teach_what_the_whole_does(blocks):
    whole = blocks[0]
    first, second = whole.halves()
    ads = [part.observations.ads.fingerprints.tolist() for part in (whole, first, second)]
    assert sorted(ads[0]) == sorted(ads[1] + ads[2])
    assert min(map(len, ads)) > 100
    renamed = replace(second, placements=second.placements[::-1], requests=second.requests.copy())
    renamed.requests["placement"] = len(second.placements) - 1 - second.requests["placement"]
    again = Examples.concatenate([first, renamed])
    unordered = {"ads": whole.observations.ads}
    assert codec.dumps(replace(again, observations=again.observations._replace(**unordered))) == codec.dumps(whole)
    counts = [taught([each], lambda _: None).knowledge.statistics.corpus.counts["ads"] for each in (whole, again)]
    assert np.array_equal(*counts)


def test_placements_that_the_brief_does_not_know_get_their_own_rows():
    blocks = scored([impression(each, each / 100, placement=f"p{each // 50 * 7 % 80}") for each in range(4000)])
    whole = taught(blocks, lambda _: None)
    stale = Brief(0.0, first_state(SETTINGS).knowledge.positions, [], whole.terms)
    spared = taught([replace(each, sampled=each.sampled[:0]) for each in blocks], lambda _: stale)
    assert spared.knowledge.positions.names == whole.knowledge.positions.names
    assert np.array_equal(spared.ledger.tally.by_position, whole.ledger.tally.by_position)


def test_light_traffic_is_not_summarised():
    assert backtest_of([impression(each, each) for each in range(3000)])[0].learner.brief() is None
