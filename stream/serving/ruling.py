"""From the scorer's verdicts to each request's arm and reason."""

from features.jit import Array, kernel, uniform
from stream.policy.arms import BYPASS_SALT, HOLDOUT_SALT
from stream.policy.decider import GATE
from stream.serving.answers import REASONS

KEPT = 1 << GATE
_RELEVANT, _FILTERED, _WITHHELD, _HOLDOUT, _EXPLORE, _ROLLOUT, _UNKNOWN_AD, _EMPTY = map(
    REASONS.index, ("relevant", "filtered", "withheld", "holdout", "explore", "rollout", "unknown_ad", "empty")
)
COLUMNS = 5


@kernel
def rule(
    requests: Array,
    slots: Array,
    scores: Array,
    verdicts: Array,
    ad_rows: Array,
    ads: Array,
    topics: Array,
    shares: tuple[float, float, float],
    needs_text: bool,
    out: Array,
) -> None:
    """`shares` are holdout, explore and rollout. A larger rollout acts on every request that a smaller one did.

    Each row of `out` gets: whether it is held out, its index in `REASONS`, `p_click`, whether the gate would alter
    the slate, and where the slate's verdicts end.
    """
    holdout, explore, rollout = shares
    first_slot = end = 0
    for index in range(len(requests)):
        request, kept = requests[index], 0
        for at in range(end, end + request.planned):
            kept += verdicts[at].kept & KEPT > 0
        own = slice(first_slot, first_slot + request.ads)
        first_slot, end = first_slot + request.ads, end + request.planned

        held_out, draw = uniform(request.user, HOLDOUT_SALT) < holdout, uniform(request.request, BYPASS_SALT)
        alters = kept < request.planned
        if request.planned == 0:
            reason = _EMPTY
        elif alters and needs_text and _lacks_text(slots[own], ad_rows[own], ads, topics):
            reason, alters = _UNKNOWN_AD, False
        elif held_out:
            reason = _HOLDOUT
        elif not alters:
            reason = _RELEVANT
        elif draw < explore:
            reason = _EXPLORE
        elif draw - explore >= (1 - explore) * rollout:
            reason = _ROLLOUT
        else:
            reason = _FILTERED if kept else _WITHHELD
        row = out[index]
        row[0], row[1], row[2], row[3], row[4] = held_out, reason, scores[index].p_click, alters, end


@kernel
def _lacks_text(slots: Array, ad_rows: Array, ads: Array, topics: Array) -> bool:
    """For an ad of the slate, or for most candidates."""
    missing = 0
    for at in range(len(slots)):
        if ads[ad_rows[at]].terms == 0 and topics[ad_rows[at]]["count"] == 0:
            if slots[at].planned:
                return True
            missing += 1
    return 2 * missing > len(slots)
