"""A `[mapping]` to start from, guessed from the names of the fields that nothing reads. It is only ever printed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from stream.events.parse import KINDS
from stream.inputs.fields import TIME_OF_DAY
from stream.inputs.names import name_key
from stream.inputs.survey import Survey, SurveyedFile
from stream.settings.base import toml_table
from stream.settings.inputs import MappingSettings

_Names = dict[str, list[str]]
"""Their names or values for each setting."""

_REQUIRED = ("request_id", "ts", "ad_id")
_AD = "(ad|creative|item|product|listing|doc|document|offer)"
_MONEY = "(in)?(micros|cents|usd|eur|gbp)?"
_CLICK_COST = f"(click)?(cost|cpc|charged?|spend){_MONEY}|costperclick"
_OF_ADS = {
    "ad_id": f"{_AD}(id|key|uuid)|sku|asin",
    "title": f"{_AD}?(title|headline)1?|{_AD}name",
    "description": f"{_AD}?(description|desc|body|snippet)(line)?1?|{_AD}(text|copy)",
    "bid_phrase": "(bid|bidded|matched|target)(phrase|keyword|term)",
    "categories": f"{_AD}?category(path|name)?",
    "advertiser_id": "(advertiser|seller|merchant|account)(id)?",
}
_IN_CATALOGUES = _OF_ADS | {
    "title": f"{_OF_ADS['title']}|name",
    "bid_phrase": f"{_OF_ADS['bid_phrase']}|keyword(s|text)?",
}
_IN_LOGS = {
    "type": "(event|record|log)(type|name|kind)?|kind|action",
    "request_id": "(req|request|auction|search|query|impression|imp|serp|pageview)(id|uuid|key)|rid|qid",
    "click_ts": "click(ed)?(at|ts|time|timestamp)",
    "ts": "(event|request|impression|served|shown|created|logged|occurred)?(at|ts|time|timestamp|datetime)(ms|us|utc)?",
    "query": "(search|user|raw)?(query|terms?|keywords?|phrase)(text|string)?|q|search",
    "user_id": "(user|visitor|client|customer|cookie|device|anonymous)(id|key|hash)|uid|user|visitor",
    "placement": "(placement|adunit|zone|surface|pagetype)(id|name)?",
    **_OF_ADS,
    "ads": f"({_AD}|candidate)ids",
    "score": "(rank|ranker|ranking|relevance|quality|model)score|relevanc[ey]|p(redicted)?ctr",
    "bid": f"(max)?(cpc)?bid(amount|price)?{_MONEY}|maxcpc{_MONEY}",
    "position": f"({_AD}|display|slot)?(position|pos|slot)",
    "shown": "(is|was)?(shown|displayed|rendered|visible)(ids|ads)?",
    "clicked": "(is|was|has)?click(ed|s)?",
    "price": f"{_CLICK_COST}|(click)?(price|revenue){_MONEY}",
    "billable": "(is)?(billable|valid)(click)?",
    "context": "device(type)?|country|platform|browser|locale",
}
_DATE = "(event|request|log)?(date|day|dt)"
_LIKELY_TYPES = {"click": "click|tap", "impression": "impr|serve|view|request|search|show", "ad": "creative|catalog"}


class _Guess(NamedTuple):
    field: str
    path: str
    needed: bool
    """False if its file has that field already, so that mapping it would hide the better one."""


def suggested_mapping(survey: Survey, mapping: MappingSettings, *, lacks_required: bool) -> str | None:
    """TOML that has all of `mapping` too, or None if there is nothing to say.

    `lacks_required` says that records were refused for a missing field.
    """
    found = [guess for file in survey.files for guess in _guesses(file, survey, lacks_required)]
    guesses: _Names = {}
    for field, path in dict.fromkeys((guess.field, guess.path) for guess in found):
        if _Guess(field, path, needed=False) not in found:
            guesses.setdefault(field, []).append(path)
    guesses.get("price", []).sort(key=lambda path: not _is(_CLICK_COST, path))
    unread = [path for path in survey.unknown_paths() if path and not any(path in each for each in guesses.values())]
    guesses |= _types(guesses, survey, mapping)
    if not (guesses or unread):
        return None

    values = mapping.model_dump(mode="json", exclude_defaults=True)
    if unit := re.search("micros|cents", " ".join(guesses.get("price", ())).lower()):
        values.setdefault("price_unit", unit[0])
    for name, more in guesses.items():
        values[name] = list(dict.fromkeys([*values.get(name, ()), *more]))
    known = {*map(survey.meaning, survey.examples), *guesses}
    known |= {"ad_id"} if "ads" in known else set()
    notes = [f"# {field} = ?  (required)" for field in _REQUIRED if lacks_required and field not in known]
    notes += [f"# not read: {path}{_example(survey, path)}" for path in unread]
    return (toml_table("mapping", values) + "\n".join(notes)).rstrip()


def _guesses(file: SurveyedFile, survey: Survey, lacks_required: bool) -> Iterator[_Guess]:
    meanings = {path: survey.meaning(path) for path in survey.examples if path in file.paths}
    read = set(meanings.values())
    in_log = {path: _guess(path, survey, _IN_LOGS) for path, meaning in meanings.items() if meaning in (None, "name")}
    is_catalogue = len(survey.files) > 1 and _is_catalogue({*read, *in_log.values()})
    if lacks_required and "JSON" in file.format:  # each kind of record may have its own names
        read -= set(_REQUIRED)
    if "type" in file.paths and not set(KINDS) & set(map(str, survey.examples["type"])):
        read.discard("type")
    times = [path for path, field in (meanings | in_log).items() if field == "ts"]
    if not is_catalogue and all(TIME_OF_DAY.match(str(value)) for path in times for value in survey.examples[path]):
        dates = [path for path in in_log if _is(_DATE, path)][:1]
        yield from (_Guess("ts", path, needed=True) for path in (dates + times if dates else ()))
    for path in in_log:
        field = _guess(path, survey, _IN_CATALOGUES) if is_catalogue else in_log[path]
        if field:  # beside a cost, `price` is that of the goods
            yield _Guess(field, path, needed=field not in read or _is(_CLICK_COST, path))


def _is_catalogue(fields: set[str | None]) -> bool:
    return bool(fields & {"title", "name", "description"}) and not fields & {"request_id", "ads", "position", "user_id"}


def _guess(path: str, survey: Survey, likely_names: dict[str, str]) -> str | None:
    if [] in survey.examples[path]:
        return "ads"
    parent, _, last = path.rpartition(".")
    if [] in survey.examples.get(parent, ()) and (field := {"id": "ad_id", "name": "title"}.get(name_key(last))):
        return field
    for key in (name_key(parent.rpartition(".")[2] + last), name_key(last)):
        for field, pattern in likely_names.items():
            if key == name_key(field) or re.fullmatch(pattern, key):
                return field
    return None


def _types(guesses: _Names, survey: Survey, mapping: MappingSettings) -> _Names:
    """Which of the values of `type` that the mapping has no use for stand for which kind of event."""
    paths = guesses.get("type") or [path for path in survey.examples if survey.meaning(path) == "type"]
    types = {str(value) for path in paths for value in survey.examples[path]}
    types |= set() if "type" in guesses else survey.types
    used = {name.casefold() for kind in KINDS for name in (kind, *getattr(mapping, f"{kind}_type"))}
    types = {name for name in types if name.casefold() not in used}
    found: _Names = {}
    for kind, pattern in _LIKELY_TYPES.items():
        if likely := sorted(name for name in types if re.search(pattern, name.lower())):
            types -= set(likely)
            found |= {"type": paths, f"{kind}_type": likely}
    return found


def _is(pattern: str, path: str) -> bool:
    return bool(re.fullmatch(pattern, name_key(path.rpartition(".")[2])))


def _example(survey: Survey, path: str) -> str:
    return "".join(f", such as {str(value)!r:.40}" for value in survey.examples[path][:1])
