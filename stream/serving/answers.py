"""What the gate answers, and the slate that it falls back on."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NotRequired, TypeAlias, get_args

from typing_extensions import TypedDict

Arm: TypeAlias = Literal["treatment", "holdout"]
State: TypeAlias = Literal["deciding", "no_model", "warming_up", "stale", "off"]
Reason: TypeAlias = Literal[
    "relevant",
    "filtered",
    "withheld",
    "holdout",
    "explore",
    "rollout",
    "no_model",
    "warming_up",
    "stale",
    "off",
    "unknown_ad",
    "empty",
    "invalid",
    "error",
]
"""Only `filtered` and `withheld` remove ads."""
ARMS, STATES, REASONS = get_args(Arm), get_args(State), get_args(Reason)


class LiveDecision(TypedDict):
    """Log this with the impression, as it is.

    `swing` says whether any ad is left. `p_click` is the chance of a click on `planned`, the slate that was asked
    about, and `p_show` the chance that it was shown whole.
    """

    arm: Arm
    swing: bool
    reason: Reason
    p_click: float | None
    p_show: float
    model_version: str | None
    planned: list[str | int]


class Answer(TypedDict):
    """The ads to show, in the caller's order. `error` says what is wrong with an invalid request."""

    shown: list[str | int]
    decision: LiveDecision
    error: NotRequired[str]


def whole_slate(planned: list[Any], arm: Arm, reason: Reason, model_version: str | None) -> Answer:
    """The answer that removes nothing."""
    return {
        "shown": planned.copy(),
        "decision": {
            "arm": arm,
            "swing": bool(planned),
            "reason": reason,
            "p_click": None,
            "p_show": 1.0,
            "model_version": model_version,
            "planned": planned,
        },
    }


def slate_of(impression: Mapping[str, Any]) -> list[Any]:
    """The ids that the caller means to show, as the caller wrote them. The impression need not be valid."""
    if (shown := impression.get("shown")) is not None:
        return listed(shown)
    ids = (ad.get("id") if isinstance(ad, Mapping) else ad for ad in listed(impression.get("ads")))
    return [ad_id for ad_id in ids if ad_id is not None]


def listed(value: object) -> list[Any]:
    """A new list of a collection's items, or of the one thing that stands where a list should."""
    if type(value) is list:
        return value.copy()
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]
