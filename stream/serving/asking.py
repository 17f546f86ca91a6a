"""A caller's impression, read as a question for the gate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from stream.errors import BadRecord
from stream.events import quick, schema
from stream.events.parse import parse_object
from stream.events.scan import keys
from stream.policy.arms import in_holdout
from stream.serving.answers import Arm, slate_of


@dataclass(slots=True)
class Question:
    planned: list[Any]
    """The slate, as the caller wrote it."""
    event: quick.Impression


@dataclass(slots=True)
class Invalid:
    planned: list[Any]
    problem: str
    user: object = None
    """Whose arm it is in: the `user_id`, or else the `request_id`."""


def question(impression: Any, now_s: float) -> Question | Invalid:
    """Validate a live request, which may lack `ts`. Any earlier `decision` in it is ignored. It is left unchanged."""
    if not isinstance(impression, (dict, Mapping)):
        return Invalid([], f"an impression should be an object, not {type(impression).__name__}")
    if impression.get("ts") is None:
        impression = {**impression, "ts": now_s}
    if (event := quick.convert_impression(impression)) is None:
        return _unusual({**impression, "type": "impression", "decision": None})
    event.decision = None
    return Question([ad.id for ad in event.ads] if event.shown is None else event.shown.copy(), event)


def _unusual(fields: dict[str, Any]) -> Question | Invalid:
    for name in ("ads", "shown"):
        if isinstance(fields.get(name), Iterator):
            fields[name] = list(fields[name])  # it can be read only once
    try:
        return Question(slate_of(fields), quick.from_validated(cast(schema.Impression, parse_object(fields))))
    except Exception as error:  # such as a value nested too deeply to be quoted
        problem = str(error) if isinstance(error, BadRecord) else f"it cannot be read ({type(error).__name__})"
        return Invalid(slate_of(fields), problem, _user(fields.get("user_id"), fields.get("request_id")))


def arm_of(asked: Question | Invalid, holdout: float) -> Arm:
    """The arm of a request that is not scored."""
    user = asked.user if isinstance(asked, Invalid) else _user(asked.event.user_id, asked.event.request_id)
    return "holdout" if in_holdout(keys([str(user).encode(errors="replace").decode()]), holdout)[0] else "treatment"


def _user(user_id: object, request_id: object) -> object:
    return next((each for each in (user_id, request_id) if isinstance(each, str | int) and each != ""), "")
