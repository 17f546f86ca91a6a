"""An explanation, as people read it."""

from collections.abc import Iterator

from stream.console.words import number, percent, printable
from stream.serving.explanation import ExplainedAd, Explanation, Levels

LISTED_CAUSES = 8
_VERDICTS = {"shown": "shown", "off_topic": "dropped, off topic", "weak_set": "withheld with its set"}


def lines_of(explanation: Explanation) -> Iterator[str]:
    yield f'Request {printable(explanation.request_id)}: "{printable(explanation.text, 100)}"'
    yield f"  {_categories(explanation.categories)}"
    if explanation.tcs is not None and explanation.tcs_cutoff:
        yield f"  Top category score {explanation.tcs:.2f}; below {explanation.tcs_cutoff:g} a query gets no ads."
    yield ""
    yield _outcome(explanation)
    for ad in explanation.ads:
        yield from _ad(ad)
    if explanation.deciding:
        cutoff = explanation.cms_cutoff
        yield f"Ads with a CMS below {cutoff:g} are dropped." if cutoff else "No ad is dropped for its CMS."
        if not all(ad.has_text for ad in explanation.ads):
            yield "Some ads have no text here (see --ads). A live gate then shows the slate, if its model knows text."
    if explanation.levels:
        yield ""
        yield f"Chance of a click: {percent(explanation.p_click, 2)}, by version {explanation.model_version}."
        yield from _levels(explanation.levels, explanation.deciding)
        yield ""
        yield f"  {'Features':<20}{'Log-odds':>9}  {'Mostly':<28}{'Here':>9}{'Average':>9}"
        for cause in explanation.causes[:LISTED_CAUSES]:
            values = f"{cause.value:>z9.3g}{cause.average:>z9.3g}"
            yield f"  {cause.family:<20}{cause.log_odds:>+9.3f}  {cause.feature:<28}{values}"


def _outcome(explanation: Explanation) -> str:
    if not explanation.ads:
        return "The slate is empty."
    if explanation.model_version is None:
        return "There is no model (see --model), so every ad is shown."
    if not explanation.deciding:
        return "The model is still warming up, so every ad is shown."
    return f"The gate shows {len(explanation.shown)} of {len(explanation.ads)}, unless the request bypasses it."


def _ad(ad: ExplainedAd) -> Iterator[str]:
    title = f'"{printable(ad.title, 70)}"' if ad.title else "(no title)" if ad.has_text else "(no text)"
    yield f"  {printable(ad.id, 40)} {title}: CMS {number(ad.cms, 2)}, {_VERDICTS[ad.verdict]}"
    yield f"      {_categories(ad.categories)}"


def _levels(levels: Levels, deciding: bool) -> Iterator[str]:
    after = "" if levels.after_filter in (None, levels.slate) else f", and {percent(levels.after_filter)} once filtered"
    yield f"Its rank among recent requests, from the worst: {percent(levels.slate)}{after}."
    if deciding:
        yield (
            f"Sets up to {percent(levels.cutoff)} are withheld."
            if levels.cutoff
            else "No set is withheld for its rank."
        )
    if deciding and levels.floor is not None:
        yield f"From {percent(levels.floor)} on, a request on this placement always keeps an ad."


def _categories(categories: dict[str, float]) -> str:
    named = [f"{printable(name, 80)} ({confidence:.2f})" for name, confidence in categories.items()]
    return "; ".join(named[:3]) or "No category."
