"""Plain lists of events through the real stages."""

import json

import numpy as np

from features.columns import NAMES
from features.extractor import Recipe
from features.statistics.bundle import Statistics
from stream.events.catalogue import Catalogue
from stream.events.pack import pack
from stream.events.parse import parse_object
from stream.inputs.log import Log
from stream.pipeline.featurizer import Featurizer
from stream.policy.decider import GATE
from stream.replay.backtest import Backtest, run
from stream.settings import load_settings

START_S = 1_800_000_000


def impression(request_id="r", at=0.0, ads=("a",), **more):
    ads = [ad if isinstance(ad, dict) else {"id": ad} for ad in ads]
    return {"type": "impression", "request_id": request_id, "ts": START_S + at, "ads": ads, **more}


def click(request_id="r", at=5.0, ad_id="a", **more):
    return {"type": "click", "request_id": request_id, "ad_id": ad_id, "ts": START_S + at, **more}


def batch_of(events):
    return pack([parse_object(json.loads(json.dumps(event))) for event in events])


def settings_of(**flags):
    return load_settings(flags={name.replace("__", "."): value for name, value in flags.items()}, environ={})


class Corpus:
    """Features of single impressions, under statistics that grow from the impressions that are fed."""

    featurizer = None

    def __init__(self, recipe=None):
        Corpus.featurizer = Corpus.featurizer or Featurizer(Recipe(), Catalogue())
        self.featurizer = Featurizer(recipe, Catalogue()) if recipe else Corpus.featurizer
        self.live, self.frozen = Statistics(), Statistics()

    def feed(self, impressions, clicked=False):
        requests, extractor = self.featurizer.prepare(batch_of(impressions).impressions), self.featurizer.extractor
        extracted = extractor.extract(requests, self.frozen)
        self.live.add(extractor.observe(requests, extracted, self.frozen, np.full(len(extracted.pairs), clicked)))
        self.frozen = self.live.snapshot()
        return self

    def extract(self, impressions):
        return self.featurizer.extractor.extract(
            self.featurizer.prepare(batch_of(impressions).impressions), self.frozen
        )

    def features(self, one):
        return dict(zip(NAMES, self.extract([one]).rows[0].tolist(), strict=True))


def backtest_of(events, settings=None, state=None):
    """Returns the backtest, and each request's id, time, probability and whether the gate shows it."""
    settings, catalogue, decisions = settings or settings_of(), Catalogue(bounded=False), []
    backtest = Backtest(settings, catalogue, state)

    def observe(joined, examples):
        columns = (
            joined.impressions.request_ids,
            examples.requests["ts_us"],
            examples.scores["p_click"],
            examples.ads_kept(GATE) > 0,
        )
        decisions.extend(zip(*(column.tolist() for column in columns), strict=True))

    backtest.observers.append(observe)
    with Log(settings, on_reject=print) as log:
        log.add(pack([parse_object(event) for event in events]))
        run(log, settings, catalogue, [backtest], lambda _: None)
    return backtest, decisions
