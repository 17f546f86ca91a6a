"""One replay from end to end: read a log, run the backtests, and save what was asked for."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from stream.errors import SwingError
from stream.events.blocks import Batch
from stream.events.catalogue import Catalogue
from stream.inputs.log import Log
from stream.join import Join
from stream.pipeline.knowledge import ModelFile
from stream.replay.backtest import Backtest, run
from stream.replay.compiling import noting_compilation
from stream.replay.decisions import DecisionWriter
from stream.replay.resume import LogEnd, Resumable, SavedBacktest, terms_of
from stream.replay.selection import Selection, Selector, excuse_clicks
from stream.replay.set_aside import SetAside
from stream.report.details import Detailer
from stream.report.progress import Progress
from stream.report.summary import Summary, last_model, summarize
from stream.report.words import counted, listed
from stream.settings import Settings
from stream.settings.stages import OBJECTIVES
from stream.simulate.output import opened
from stream.version import BEFORE_ALL_US, Version

Opener = Callable[..., AbstractContextManager[Log]]
"""`open_log` with its paths and settings given, or the like for another source."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    settings: Settings
    selection: Selection = field(default_factory=Selection)
    variants: dict[str, Settings] = field(default_factory=dict)
    classifiers: tuple[str, ...] = ()
    detailed: bool = False
    model: Path | None = None
    resume: Path | None = None
    decisions: Path | None = None
    rejects: Path | None = None
    save: Path | None = None
    save_model: Path | None = None


def replay(job: Job, open_source: Opener, progress: Progress) -> Summary:
    with noting_compilation(progress.say):
        return _replay(job, open_source, progress)


def _replay(job: Job, open_source: Opener, progress: Progress) -> Summary:
    settings, catalogue = job.settings, Catalogue(bounded=False)
    terms = terms_of(settings, job.selection.sample)
    saved = SavedBacktest.load(job.resume, terms) if job.resume else None
    main = Resumable(settings, catalogue, saved, _pinned(job.model, settings) if job.model else None)
    variants = {name: Backtest(each, catalogue) for name, each in job.variants.items()}
    detailer = Detailer(main.details, main.learner, catalogue)
    if job.detailed or job.save:
        main.observers.append(detailer)
    rivals = None
    if job.classifiers:
        from stream.replay.rivals import Rivals  # it imports river

        rivals = Rivals(job.classifiers, main.learner.knowledge.models.names, settings.join.window_us)
        main.observers.append(rivals)
    known_us = BEFORE_ALL_US if saved else last_model(main).stamp_us - settings.join.window_us

    with ExitStack() as stack:
        if job.decisions:
            main.observers.append(DecisionWriter(stack.enter_context(opened(job.decisions))))
        log = _read(job, open_source, saved, main, stack, progress)
        progress.stage("Learning", log.requests)
        run(log, settings, catalogue, [main, *variants.values()], progress.advance)
        if job.save:
            main.saved(log, terms).save(job.save)

    if job.selection.is_partial:
        excuse_clicks(main.learner.ledger.counts)
    details = detailer.figures(last_model(main)) if job.detailed else None
    summary = summarize(main, main.period, job.selection.sample, variants, rivals.figures() if rivals else {}, details)
    if known_us > main.period.first_us:
        summary.warnings.append(_SEEN_BY_PINNED if job.model else _SEEN_BY_START)
    if job.save_model:
        ModelFile(main.learner.publish(with_statistics=True), main.learner.knowledge).save(job.save_model)
    return summary


_SEEN_BY_PINNED = (
    "The model learned from events later than this log's start. If it saw this log, the figures flatter it."
)
_SEEN_BY_START = (
    "The start-from model learned from events later than this log's start. Requests before then get no model."
)


def _read(
    job: Job, open_source: Opener, saved: SavedBacktest | None, main: Resumable, stack: ExitStack, progress: Progress
) -> Log:
    """The selected part of the log, with the tail of a saved one. It stays open as long as `stack`."""
    selector = Selector(
        job.selection, Join(job.settings.join).retention_us, saved.learned_us if saved else BEFORE_ALL_US
    )
    tail, end = saved.tail() if saved else None, LogEnd()

    def keep(batch: Batch) -> Batch:
        kept = batch if batch is tail else selector(batch)
        if job.save:
            end.see(kept.impressions)
        return kept

    progress.stage("Reading")
    with ExitStack() as reading:
        set_aside = SetAside(progress.say, reading.enter_context(opened(job.rejects)) if job.rejects else None)
        log = stack.enter_context(open_source(on_reject=set_aside, on_progress=progress.reach, keep=keep))
    if tail:
        log.add(tail)
    if not log.requests:
        raise SwingError(_why_nothing(log, selector))
    if job.save:
        main.expect_end(end.us)
    main.learner.ledger.counts.add(selector.counts)
    return log


def _why_nothing(log: Log, selector: Selector) -> str:
    if not log.records:
        return "no impression could be used: the log is empty"
    rejected = dict(log.rejected) | selector.counts.rejected
    others = log.records - sum(rejected.values())
    causes = [listed(rejected)] * bool(rejected) + [f"{others:,} clicks, ads or outcomes"] * bool(others)
    return f"no impression could be used, of {counted(log.records, 'record')}: {', '.join(causes)}"


def _pinned(path: Path, settings: Settings) -> Version:
    version = ModelFile.load(path).version
    terms, asked = version.model.terms, any(getattr(settings.policy, name) is not None for name in OBJECTIVES)
    if asked and settings.policy.objective != (terms.objective, terms.target):
        raise SwingError(
            f"{path}: its cut-offs are for {terms.objective} = {terms.target:g}, and --model keeps them. "
            "For another objective, use --start-from"
        )
    return version
