"""One replay from end to end: read a log, run the backtests, and save what was asked for."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from stream import cores, memory
from stream.console.progress import Progress
from stream.console.words import counted, listed
from stream.errors import SwingError
from stream.events.blocks import Batch
from stream.events.catalogue import Catalogue
from stream.files import opened
from stream.inputs.log import Log
from stream.join import Join
from stream.pipeline.knowledge import ModelFile
from stream.replay.backtest import Backtest, run
from stream.replay.compiling import noting_compilation
from stream.replay.decisions import DecisionWriter
from stream.replay.resume import LogEnd, Resumable, SavedBacktest, terms_of
from stream.replay.saved_models import SEEN_BY_PINNED, SEEN_BY_START, WARMING_UP, pinned_version
from stream.replay.selection import Selection, Selector, excuse_clicks
from stream.replay.set_aside import setting_aside
from stream.report.details import Detailer
from stream.report.findings import Finished
from stream.report.summary import Summary, summarize
from stream.settings import Settings
from stream.version import BEFORE_ALL_US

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
    memory.reuse_freed()
    cores.own_process()
    settings, catalogue = job.settings, Catalogue(bounded=False)
    terms = terms_of(settings, job.selection.sample)
    saved = SavedBacktest.load(job.resume, terms) if job.resume else None
    main = Resumable(settings, catalogue, saved, pinned_version(job.model, settings.policy) if job.model else None)
    variants = {name: Backtest(each, catalogue) for name, each in job.variants.items()}
    detailer = Detailer(main.details, main.learner, catalogue)
    if job.detailed or job.save:
        main.observers.append(detailer)
    rivals = None
    if job.classifiers:
        from stream.replay.rivals import Rivals  # it imports river

        rivals = Rivals(job.classifiers, main.learner.knowledge.models.names, settings.join.window_us)
        main.observers.append(rivals)
    known_us = BEFORE_ALL_US if saved else _finished(main).model.stamp_us - settings.join.window_us

    with ExitStack() as stack, noting_compilation(progress.say):
        if job.decisions:
            main.observers.append(DecisionWriter(stack.enter_context(opened(job.decisions))))
        log = _read(job, open_source, saved, main, stack, progress)
        progress.stage("Learning", log.requests)
        run(log, settings, catalogue, [main, *variants.values()], progress.advance)
        if job.save:
            main.saved(log, terms).save(job.save)

    if job.selection.is_partial:
        excuse_clicks(main.learner.ledger.counts)
    details = detailer.figures(_finished(main).model) if job.detailed else None
    compared = {name: _finished(each) for name, each in variants.items()}
    summary = summarize(
        _finished(main), main.period, job.selection.sample, compared, rivals.figures() if rivals else {}, details
    )
    if known_us > main.period.first_us:
        summary.warnings.append(SEEN_BY_PINNED if job.model else SEEN_BY_START)
    if job.save_model:
        ModelFile(main.learner.publish(with_statistics=True), main.learner.knowledge).save(job.save_model)
    if (path := job.model or job.save_model) and not _finished(main).model.deciding:
        progress.say(f"{path}: {WARMING_UP}")
    return summary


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
        if job.save or job.detailed or job.decisions:
            return kept
        return replace(kept, impressions=kept.impressions.for_scoring())

    progress.stage("Reading")
    with setting_aside(progress.say, job.rejects) as set_aside:
        log = stack.enter_context(open_source(on_reject=set_aside, on_progress=progress.reach, keep=keep))
    if tail:
        log.add(tail)
    if not log.requests:
        raise SwingError(_why_nothing(log, selector))
    if job.save:
        main.expect_end(end.us)
    main.learner.ledger.counts.add(selector.counts)
    return log


def _finished(backtest: Backtest) -> Finished:
    return Finished(backtest.learner, (backtest.versions.pinned or backtest.learner.latest).model)


def _why_nothing(log: Log, selector: Selector) -> str:
    if not log.records:
        return "no impression could be used: the log is empty"
    rejected = dict(log.rejected) | selector.counts.rejected
    others = log.records - sum(rejected.values())
    causes = [listed(rejected)] * bool(rejected) + [f"{others:,} clicks, ads or outcomes"] * bool(others)
    return f"no impression could be used, of {counted(log.records, 'record')}: {', '.join(causes)}"
