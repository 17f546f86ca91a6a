"""A `[mapping]` to start from, guessed from the names of the fields that nothing reads. It is only ever printed."""

import json
import re
from collections.abc import Iterator

from stream.inputs.names import name_key
from stream.inputs.survey import Survey
from stream.settings.inputs import MappingSettings

_REQUIRED = ("request_id", "ts", "ad_id")
_AD = "(ad|creative|item|product|listing|doc|document|offer)"
_LIKELY_NAMES = {
    "type": "(event|record|log)(type|name|kind)?|kind|action",
    "request_id": "(req|request|auction|search|query|impression|imp|serp|pageview)(id|uuid|key)|rid|qid",
    "click_ts": "click(ed)?(at|ts|time|timestamp)",
    "ts": "(event|request|impression|served|shown|created|logged|occurred)?(at|ts|time|timestamp|datetime)(ms|us|utc)?",
    "query": "(search|user|raw)?(query|terms?|keywords?|phrase)(text|string)?|q|search",
    "user_id": "(user|visitor|client|customer|cookie|device)(id|key|hash)|uid|user|visitor",
    "placement": "(placement|adunit|zone|surface|pagetype)(id|name)?",
    "ad_id": f"{_AD}(id|key|uuid)|sku|asin",
    "title": f"{_AD}?(title|headline)|{_AD}name",
    "description": f"{_AD}?(description|desc|body|snippet)|{_AD}(text|copy)",
    "bid_phrase": "(bid|bidded|matched|target)(phrase|keyword|term)",
    "advertiser_id": "(advertiser|seller|merchant|account)(id)?",
    "score": "(rank|ranker|ranking|relevance|quality|model)score|relevanc[ey]",
    "bid": "(max)?(cpc)?bid(amount|price)?(micros|cents)?|maxcpc(micros|cents)?",
    "position": f"({_AD}|display|slot)?(position|pos|slot)",
    "shown": "(is|was)?(shown|displayed|rendered|visible)(ids|ads)?",
    "clicked": "(is|was|has)?click(ed|s)?",
    "price": "(click)?(price|cost|cpc|revenue|charged?|spend)(in)?(micros|cents|usd|eur)?",
    "context": "device(type)?|country|platform|browser|locale",
}
_LIKELY_TYPES = {"click": "click|tap", "impression": "impr|serve|view|request|search|show", "ad": "creative|catalog"}


def suggested_mapping(survey: Survey, mapping: MappingSettings, *, lacks_required: bool) -> str | None:
    """TOML, or None if every field is read. `lacks_required` says that records were refused for a missing field."""
    unknown = survey.unknown_paths()
    if not unknown:
        return None
    read = set(map(survey.meaning, survey.examples))
    settled = read - set(_REQUIRED) if lacks_required else read
    guesses: dict[str, list[str]] = {}
    for path in unknown:
        if (field := _guess(path, survey)) and field not in settled:
            guesses.setdefault(field, []).append(path)
    lines = [_line(field, [*(getattr(mapping, field) or ()), *paths]) for field, paths in guesses.items()]
    lines += _value_lines(guesses, survey)
    lines += [f"# {field} = ?  (required)" for field in _REQUIRED if lacks_required and field not in {*read, *guesses}]
    guessed = {path for paths in guesses.values() for path in paths}
    lines += [f"# not read: {path}{_example(survey, path)}" for path in unknown if path not in guessed]
    return "\n".join(["[mapping]", *lines])


def _guess(path: str, survey: Survey) -> str | None:
    if [] in survey.examples[path]:
        return "ads"
    steps = path.split(".")
    in_list = len(steps) > 1 and [] in survey.examples.get(".".join(steps[:-1]), ())
    if in_list and name_key(steps[-1]) == "id":
        return "ad_id"
    for key in (name_key("".join(steps[-2:])), name_key(steps[-1])):
        for field, pattern in _LIKELY_NAMES.items():
            if key == name_key(field) or re.fullmatch(pattern, key):
                return field
    return None


def _value_lines(guesses: dict[str, list[str]], survey: Survey) -> Iterator[str]:
    money = " ".join([*guesses.get("price", ()), *guesses.get("bid", ())]).lower()
    if unit := re.search("micros|cents", money):
        yield _line("price_unit", [unit[0]])
    types = {str(value) for path in guesses.get("type", ()) for value in survey.examples[path]}
    for kind, pattern in _LIKELY_TYPES.items():
        if likely := sorted(name for name in types if re.search(pattern, name.lower())):
            types -= set(likely)
            yield _line(f"{kind}_type", likely)


def _line(name: str, values: list[str]) -> str:
    alone = len(values) == 1 and "," not in values[0]
    return f"{name} = {json.dumps(values[0] if alone else values, ensure_ascii=False)}"


def _example(survey: Survey, path: str) -> str:
    return "".join(f", such as {str(value)!r:.40}" for value in survey.examples[path][:1])
