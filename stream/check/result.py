"""The result of a check, as data and as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from textwrap import fill

import msgspec

from stream.check.delays import WINDOW_HOLDS, Delays
from stream.check.facts import LONGEST_LIKELY_SLATE, Facts
from stream.check.findings import DUPLICATES, clicks_needed, findings
from stream.check.suggestion import suggested_mapping
from stream.console.words import counted, listed, money, percent, printable
from stream.events.schema import datetime_of
from stream.inputs.survey import Survey
from stream.settings import Settings

_LABEL_WIDTH, _LINE_WIDTH = 14, 110
_FILES_SHOWN = 8
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d|1\d{9}")


@dataclass(frozen=True, slots=True)
class Result:
    files: dict[str, str]
    """What each was recognised as."""
    records: int
    used: dict[str, int]
    rejected: dict[str, int]
    first_request: datetime | None
    last_request: datetime | None
    clicks_read: int
    clicks_joined: float | None
    """This and the other floats are shares."""
    clicks_needed: int
    revenue: Decimal
    missing_prices: int
    delays: Delays | None
    duplicates: dict[str, int]
    ads_shown: int
    longest_slate: int
    long_slates: float | None
    requests_without_text: float | None
    ads_without_text: float | None
    queries_classified: float | None
    findings: list[str]
    mapping: str | None

    def json(self) -> bytes:
        return msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(self)) + b"\n"

    def text(self) -> str:
        rows = [_wrapped(label, text) for label, text in self._rows()]
        advice = [_wrapped("-", each, 2) for each in self.findings]
        sections = [rows, ["To look into:", *advice] if advice else ["Nothing looks wrong."]]
        if self.mapping:
            lines = [printable(line, 2000) for line in self.mapping.split("\n")]
            sections.append(["# Some fields are not read. Check this mapping, save it and pass --config:", *lines])
        return "\n\n".join("\n".join(section) for section in sections)

    def _rows(self) -> Iterator[tuple[str, str]]:
        for count, (name, recognised) in enumerate(list(self.files.items())[:_FILES_SHOWN]):
            yield "" if count else "Files", f"{name}: {recognised}"
        if len(self.files) > _FILES_SHOWN:
            yield "", f"and {len(self.files) - _FILES_SHOWN:,} more"
        yield "Records", f"{self.records:,}"
        yield "Used", listed(self.used) or "none"
        yield "Rejected", listed(self.rejected) or "none"
        if not self.first_request:
            return
        clicks = self.used.get("click", 0)
        yield "Time", f"{self.first_request:%Y-%m-%d %H:%M:%S} to {self.last_request:%Y-%m-%d %H:%M:%S} UTC"
        yield "Clicks", f"{clicks:,} of {self.clicks_read:,} join ({percent(self.clicks_joined)})"
        if delays := self.delays:
            yield (
                "Click delay",
                f"median {delays.median_s:,.0f} s, 90% {delays.p90_s:,.0f} s, 99% {delays.p99_s:,.0f} s",
            )
            if delays.suggested_window:
                yield "Window", f"join.window={delays.suggested_window} would hold {WINDOW_HOLDS:.0%} of clicks"
        yield "Revenue", f"{money(self.revenue)}; {counted(self.missing_prices, 'joined click')} without a price"
        yield "Duplicates", listed(self.duplicates) or "none"
        long = f"{percent(self.long_slates)} have over {LONGEST_LIKELY_SLATE}"
        yield "Slates", f"{counted(self.ads_shown, 'ad')} shown, at most {self.longest_slate} at once; {long}"
        yield (
            "Missing text",
            f"{percent(self.requests_without_text)} of requests, {percent(self.ads_without_text)} of shown ads",
        )
        yield "Taxonomy", f"classifies {percent(self.queries_classified)} of queries"
        enough = "enough" if clicks >= self.clicks_needed else "too few"
        yield "Learning", f"{enough} clicks: the objective needs about {self.clicks_needed:,}"


def result_of(facts: Facts, survey: Survey, malformed: int, settings: Settings) -> Result:
    counts, advice = facts.counts, findings(facts, settings)
    if malformed:
        advice.insert(0, f"{counted(malformed, 'record')} could not be read. --rejects FILE lists each with its cause.")
    if not counts.requests:
        advice.insert(0, "No impression could be used.")
    if unmatched := survey.unmatched_fields():
        advice.append(f"These files seem to have nothing for the mapping's {', '.join(unmatched)}.")
    for file in survey.files:
        if any(map(_A_TIME.match, file.paths)):
            advice.append(f"{file.name} seems to start with data: add a first line that names its columns.")
    lacks_required = "missing_field" in counts.rejected or not counts.requests
    return Result(
        files={each.name: ", ".join([each.format, *sorted(each.dialects)]) for each in survey.files},
        records=counts.records,
        used=counts.used,
        rejected=counts.rejected,
        first_request=_time(facts.first_us),
        last_request=_time(facts.last_us),
        clicks_read=facts.clicks_read,
        clicks_joined=counts.clicks / facts.clicks_read if facts.clicks_read else None,
        clicks_needed=clicks_needed(settings),
        revenue=counts.revenue,
        missing_prices=counts.missing_prices,
        delays=facts.delays,
        duplicates={reason: counts.rejected[reason] for reason in DUPLICATES if reason in counts.rejected},
        ads_shown=facts.ads_shown,
        longest_slate=facts.longest_slate,
        long_slates=facts.long_slates.share,
        requests_without_text=facts.without_query.share,
        ads_without_text=facts.without_text.share,
        queries_classified=facts.classified.share,
        findings=advice,
        mapping=suggested_mapping(survey, settings.mapping, lacks_required=lacks_required),
    )


def _time(ts_us: int | None) -> datetime | None:
    return None if ts_us is None else datetime_of(ts_us)


def _wrapped(label: str, text: str, indent: int = _LABEL_WIDTH) -> str:
    first, others = label.ljust(indent), " " * indent
    return fill(
        printable(text, 2000),
        _LINE_WIDTH,
        initial_indent=first,
        subsequent_indent=others,
        break_long_words=False,
        break_on_hyphens=False,
    )
