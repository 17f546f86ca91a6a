"""From facts to advice. Each finding says what is wrong, what it does to the figures, and what to change."""

from collections.abc import Iterator

from stream.check.facts import LONGEST_LIKELY_SLATE, Facts
from stream.console.words import counted, percent
from stream.policy.budget import CLICKS_TO_DECIDE
from stream.settings import Settings

DUPLICATES = ("duplicate_impression", "conflicting_impression", "duplicate_click", "conflicting_click", "duplicate_row")
_MUCH = 0.05
_YEAR_US = 366 * 86400 * 10**6


def clicks_needed(settings: Settings) -> int:
    return CLICKS_TO_DECIDE[settings.policy.objective[0]]


def findings(facts: Facts, settings: Settings) -> list[str]:
    if not facts.counts.requests:
        return []
    return [*_about_clicks(facts, settings), *_about_requests(facts), *_about_text(facts)]


def _about_clicks(facts: Facts, settings: Settings) -> Iterator[str]:
    counts, delays = facts.counts, facts.delays
    if not facts.clicks_read:
        yield "There are no clicks. Name their file as well, or set mapping.clicked or mapping.click_type."
        return
    mistimed = delays.before_request + delays.after_window if delays else 0
    if delays and mistimed > 0.5 and abs(delays.median_s) > 1500:
        yield (
            f"Clicks come {abs(delays.median_s) / 3600:.1f} hours {'after' if delays.median_s > 0 else 'before'} their"
            " requests, so the two are probably logged in different time zones: set mapping.time_zone."
        )
    elif delays and delays.after_window > 0.02:
        advice = f"set join.window={delays.suggested_window}" if delays.suggested_window else "check their times"
        yield f"{percent(delays.after_window)} of clicks come after the window and are lost: {advice}."
    elif delays and delays.before_request > 0.02:
        yield f"{percent(delays.before_request)} of clicks come over a minute before their request: check the clocks."
    if (share := counts.rejected.get("click_without_impression", 0) / facts.clicks_read) > _MUCH + mistimed:
        yield f"{percent(share)} of clicks have no impression. Do both logs cover the same time, with the same ids?"
    if (share := counts.rejected.get("click_on_unshown_ad", 0) / facts.clicks_read) > 0.01:
        yield f"{percent(share)} of clicks are on ads that were not shown: check `ad_id`, `shown` and `position`."
    if counts.missing_prices > _MUCH * counts.clicks:
        effect = "the budget is one of clicks" if counts.missing_prices == counts.clicks else "revenue is too low"
        yield f"{percent(counts.missing_prices / counts.clicks)} of joined clicks have no price, so {effect}."
    if counts.revenue > 5000 * (counts.clicks - counts.missing_prices) and settings.mapping.price_unit == "units":
        yield "A click costs over 5,000 on average. If prices are in micros, set mapping.price_unit."
    if counts.clicks < clicks_needed(settings):
        yield (
            f"With {counted(counts.clicks, 'joined click')}, the gate will show every ad: it needs about"
            f" {clicks_needed(settings):,} for the {settings.policy.objective[0]} objective. Give it a longer log."
        )


def _about_requests(facts: Facts) -> Iterator[str]:
    counts = facts.counts
    if not facts.with_slate.count:
        yield "No request shows an ad: check `shown` and `position`."
    if (facts.long_slates.share or 0) > 0.01:
        yield (
            f"{percent(facts.long_slates.share)} of slates have over {LONGEST_LIKELY_SLATE} ads. If those are"
            " candidates and not what people saw, CTR is too low: mark the shown ads with `shown` or `position`."
        )
    if (share := counts.rejected.get("conflicting_impression", 0) / counts.requests) > 0.01:
        yield f"Per request, {share:.2f} other impressions share its id and are dropped. Is `placement` missing?"
    if (facts.last_us or 0) - (facts.first_us or 0) > _YEAR_US:
        yield "The requests span more than a year. If that is not so, some timestamps are wrong."


def _about_text(facts: Facts) -> Iterator[str]:
    if (facts.without_query.share or 0) > _MUCH:
        yield f"{percent(facts.without_query.share)} of requests have no `query` or `page` to judge relevance by."
    if (facts.without_text.share or 0) > _MUCH:
        yield f"{percent(facts.without_text.share)} of shown ads have no text. Add the catalogue, or map `title`."
    if (facts.without_score.share or 0) > 0.5:
        yield f"{percent(facts.without_score.share)} of candidates have no `score`, which the baseline policy needs."
    if facts.classified.share is not None and facts.classified.share < 0.5:
        yield (
            f"The taxonomy classifies only {percent(facts.classified.share)} of queries; the filter passes the rest."
            " Set features.taxonomy to your own, or log `query_categories`."
        )
