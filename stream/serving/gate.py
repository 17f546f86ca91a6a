"""The gate: asks nothing of the network or the disk while it answers, and never fails."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from math import nan
from typing import Any, NamedTuple, Self, cast

from stream import logs
from stream.events.catalogue import Catalogue
from stream.events.parse import parse_object
from stream.events.schema import Ad
from stream.serving.answers import Answer, Reason, State, whole_slate
from stream.serving.asking import Invalid, Question, arm_of, question
from stream.serving.following import Follower, swapping
from stream.serving.judge import Judge
from stream.serving.sources import AdFiles, ModelFileSource, News, Served, Source
from stream.settings import Settings, load_settings
from stream.version import Version

_CHUNK = 512
"""Requests scored at a time, so that a long batch keeps no other thread waiting."""


class Status(NamedTuple):
    state: State
    version: int | None
    age_s: float
    """NaN with no model."""
    pinned: bool
    ads: int
    """In the catalogue."""
    ready: bool
    """Whether every source has been tried once."""
    problems: list[str]
    """Why sources cannot be read just now."""


class _Standing(NamedTuple):
    """All that a decision rests on. It is replaced whole, so a request never sees half a swap."""

    judge: Judge | None = None
    off: bool = False


class Gate:
    """Says which ads of a slate to show. Any number of threads may share one.

    It follows the file `model`, or Kafka if `kafka` is set, and takes the text of ads from there, from the files
    `ads` and from `add_ads`. Until it has a model, and whenever anything fails, it shows the whole slate.
    A file that cannot be read is logged and tried again; with `strict`, at the start, it raises `SwingError`.

    >>> Gate().decide({"request_id": "r1", "query": "ski wax", "ads": [{"id": 7}, {"id": "a2"}]})["shown"]
    [7, 'a2']
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        ads: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
        kafka: bool = False,
        settings: Settings | None = None,
        strict: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._clock = settings or load_settings(), clock
        self._catalogue, self._standing, self._throttle = Catalogue(), _Standing(), logs.Throttle()
        serve = self._settings.serve
        model, ad_files = model or serve.model, [ads] if isinstance(ads, str | os.PathLike) else list(ads or serve.ads)
        files: list[Source] = [AdFiles([os.fspath(file) for file in ad_files], self._settings)] if ad_files else []
        files += [ModelFileSource(os.fspath(model))] if model else []
        self._followers = [Follower(source, self._take, serve.poll) for source in files]
        for follower in self._followers:
            follower.look(strict)
        if kafka:
            from stream.serving.topics import TopicSource

            topics = TopicSource(self._settings.kafka, self._catalogue, with_models=not model)
            self._followers.append(Follower(topics, self._take, serve.poll))
        arm_of(Invalid([], ""), 0.0)  # loads its kernel
        for follower in self._followers:
            follower.start()

    def decide(self, impression: Mapping[str, Any]) -> Answer:
        """Answer one request. Show the answer's `shown`, and log it and `decision` with the impression."""
        now_s = self._clock()
        return self._answer([question(impression, now_s)], self._standing, now_s)[0]

    def decide_many(self, impressions: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Answer each request as `decide` would, in much less time for each."""
        now_s, standing = self._clock(), self._standing
        answers: list[Answer] = []
        rest = iter(impressions)
        while questions := [question(impression, now_s) for impression in islice(rest, _CHUNK)]:
            answers += self._answer(questions, standing, now_s)
        return answers

    def add_ads(self, ads: Iterable[Mapping[str, Any]]) -> None:
        """Add `ad` events to the catalogue. If one is invalid, this raises `BadRecord` and adds none."""
        self._catalogue.add([cast(Ad, parse_object({**ad, "type": "ad"})) for ad in ads])

    def use(self, version: Version) -> None:
        """Decide by a version from a learner in this process."""
        self._take(News(served=Served(version)))

    def status(self) -> Status:
        (judge, off), now_s = self._standing, self._clock()
        served, followers = judge.served if judge else None, self._followers
        return Status(
            state="off" if off else judge.state(now_s, now_s * 1e6) if judge else "no_model",
            version=served.version.model.number if served else None,
            age_s=served.age_s(now_s, now_s * 1e6) if served else nan,
            pinned=bool(served and served.pinned),
            ads=len(self._catalogue),
            ready=all(follower.has_looked for follower in followers),
            problems=[follower.problem for follower in followers if follower.problem],
        )

    def close(self) -> None:
        """Stop following. The gate goes on answering with what it has."""
        for follower in self._followers:
            follower.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _answer(self, questions: list[Question | Invalid], standing: _Standing, now_s: float) -> list[Answer]:
        judge = standing.judge
        if judge is None or standing.off:
            return [self._unscored(asked, "off" if standing.off else "no_model", standing) for asked in questions]
        valid = [asked for asked in questions if isinstance(asked, Question)]
        try:
            answers = judge.answer(valid, now_s) if valid else []
        except Exception as error:
            if len(questions) > 1:  # the fault may lie with one of them
                return [answer for asked in questions for answer in self._answer([asked], standing, now_s)]
            if self._throttle.allows("error"):
                logs.error("decision_failed", "A decision failed, so its slate is shown.", error)
            return [self._unscored(questions[0], "error", standing)]
        if len(valid) == len(questions):
            return answers
        scored = iter(answers)
        return [
            next(scored) if isinstance(asked, Question) else self._unscored(asked, "invalid", standing)
            for asked in questions
        ]

    def _unscored(self, asked: Question | Invalid, reason: Reason, standing: _Standing) -> Answer:
        model = standing.judge.served.version.model if standing.judge else None
        arm = arm_of(asked, model.terms.holdout if model else self._settings.policy.holdout)
        answer = whole_slate(asked.planned, arm, reason, model.name if model else None)
        if isinstance(asked, Invalid):
            answer["decision"]["reason"], answer["error"] = "invalid", asked.problem
            if self._throttle.allows("invalid"):
                logs.warning("invalid_request", f"A request is invalid, so its slate is shown: {asked.problem}")
        return answer

    def _take(self, news: News) -> None:
        """Runs beside the requests, which go on with the old version until the new one is ready."""
        with swapping:
            judge, off = self._standing
            self._catalogue.add(news.ads)
            if news.served:
                judge = Judge(news.served, self._catalogue, self._settings.serve, judge)
            self._standing = _Standing(None if news.withdrawn else judge, off if news.off is None else news.off)
