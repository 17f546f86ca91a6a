"""How often the intervals ever miss the truth, for someone who keeps looking.

python benchmarks/intervals.py [--runs 1000] [--sigma 2] [--poor-ctr 0.2 [--live]]

Without --poor-ctr nothing has any effect, so every miss of a lift is a false claim.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise

import click
import numpy as np

from features.jit import Array
from stream.events.blocks import HOLDOUT, OUTCOME, TREATMENT
from stream.examples import EXAMPLE, SLATE_AD, Examples
from stream.lift.ledger import Ledger
from stream.lift.live import live_figures
from stream.lift.sequences import Interval
from stream.lift.shadow import policy_intervals
from stream.policy import curves
from stream.policy.arms import in_holdout
from stream.policy.decider import DECIDING, POLICIES
from stream.policy.scoring import SCORES, VERDICT
from stream.version import Terms

TERMS = Terms("keep_revenue", 0.97, holdout=0.05, explore=0.05, rollout=1.0)
POSITION_CTR = np.array([0.2, 0.1])
"""Far above real CTRs: precision depends on clicks, and unclicked requests only cost time."""
POOR = 0.25
STAND_INS = ("always", "97% of requests", "10% of requests", "half of users", "first ad", "no poor slates")
"""What each of `POLICIES` keeps here."""
_NO_CURVES = np.zeros(curves.SHAPE)


@dataclass(frozen=True)
class World:
    """Users differ in activity, in how much they click and in what their clicks cost. Slates have one or two ads."""

    sigma: float = 2.0
    poor_ctr: float = 1.0
    """The CTR of poor slates, as a share of the others'."""
    live: bool = False
    """Whether treatment withholds the poor slates, but for those that it explores."""
    users: int = 30_000
    requests: int = 100_000
    peeks: int = 50

    def blocks(self, seed: int) -> Iterator[tuple[Examples, Array, Array]]:
        """Examples, their ads' expected clicks, and outcomes. Each block ends at a peek."""
        random = np.random.default_rng(seed)
        ids, activity = random.integers(2**64, size=self.users, dtype=np.uint64), random.lognormal(0, 1.5, self.users)
        keenness, wealth = random.uniform(0, 2, self.users), random.standard_normal(self.users)
        visitors = random.permutation(
            np.repeat(np.arange(self.users), random.multinomial(self.requests, activity / activity.sum()))
        )
        for start, stop in pairwise([0, *np.geomspace(2000, self.requests, self.peeks).astype(int)]):
            who = visitors[start:stop]
            yield self._block(random, np.arange(start, stop), ids[who], keenness[who], wealth[who])

    def _block(
        self, random: np.random.Generator, times_us: Array, users: Array, keenness: Array, wealth: Array
    ) -> tuple[Examples, Array, Array]:
        draws, held_out = random.random((5, len(users))), in_holdout(users, TERMS.holdout)
        poor, planned = draws[0] < POOR, 1 + (draws[1] < 0.5)
        p_show = np.where(poor & self.live, 1 - (1 - TERMS.holdout) * (1 - TERMS.explore), 1.0)
        whole = (p_show == 1) | held_out | (draws[2] < TERMS.explore)
        owners = np.repeat(np.arange(len(users)), planned)
        first = np.diff(owners, prepend=-1) > 0
        expected = np.where(first, *POSITION_CTR)
        clicked = random.random(len(owners)) < expected * (whole * keenness * np.where(poor, self.poor_ctr, 1))[owners]
        buyers = owners[clicked]
        prices = np.exp(self.sigma * (0.2**0.5 * wealth[buyers] + 0.8**0.5 * random.standard_normal(len(buyers))))

        requests, ads = np.zeros(len(users), EXAMPLE), np.zeros(len(owners), SLATE_AD)
        requests["ts_us"], requests["user"], requests["has_user"] = times_us, users, True
        requests["planned"], requests["shown"] = planned, planned * whole
        requests["p_show"], requests["weight"] = p_show, whole / p_show
        requests["arm"] = np.where(held_out, HOLDOUT, TREATMENT)
        requests["clicks"] = np.bincount(buyers, minlength=len(users))
        requests["revenue"] = np.bincount(buyers, prices, len(users))
        ads["clicked"], ads["price"][clicked] = clicked, prices
        kept = 1 + 2 * (draws[3] < 0.97) + 4 * (draws[3] < 0.1) + 8 * (users >= 2**63) + 32 * ~poor

        ordered = draws[4] < 0.1 * keenness
        outcomes = np.zeros(np.count_nonzero(ordered), OUTCOME)
        outcomes["ts_us"], outcomes["user"], outcomes["name"] = times_us[ordered], users[ordered], b"order"
        outcomes["value"] = random.lognormal(0, self.sigma, len(outcomes))
        return examples_of(requests, ads, kept[owners] + 16 * first), expected, outcomes

    def truths(self) -> dict[str, float]:
        """What each figure would be with endless users."""
        good_clicks = (1 - POOR) / (1 - POOR + POOR * self.poor_ctr)
        first_clicks = POSITION_CTR[0] / (POSITION_CTR @ [1, 0.5])
        shares = [(1,) * 4, (0.97,) * 4, (0.1,) * 4, (0.5,) * 4, (1, 1 / 1.5, first_clicks, first_clicks)]
        truths = {}
        for name, (coverage, ads, expected, clicks) in zip(
            STAND_INS, [*shares, (*[1 - POOR] * 3, good_clicks)], strict=True
        ):
            lifts = dict.fromkeys(("ctr_lift", "revenue_per_impression_lift"), clicks / ads - 1)
            figures = lifts | {"coverage": coverage, "adjusted_ctr_lift": clicks / expected - 1}
            figures |= {"clicks_kept": clicks, "revenue_kept": clicks}
            truths |= {f"shadow, {name}: {figure}": value for figure, value in figures.items()}
        ads, clicks = (1 - (1 - share) * (1 - TERMS.explore) * self.live for share in (1 - POOR, good_clicks))
        live = dict.fromkeys(("ctr", "adjusted_ctr", "revenue_per_impression"), clicks / ads) | {"coverage": ads}
        live |= dict.fromkeys(("requests_per_user", "count_per_user", "value_per_user"), 1.0)
        for name, times in (("ads", ads), ("clicks", clicks), ("revenue", clicks)):
            live |= {f"{name}_per_request": times, f"{name}_per_user": times}
        return truths | {f"live: {name}": times - 1 for name, times in live.items()}


def examples_of(requests: Array, ads: Array, kept: Array | int, comparisons: tuple[str, ...] = ("",)) -> Examples:
    """Just what a `Ledger` reads. `kept` has each ad's bit for each policy."""
    verdicts, none = np.zeros(len(ads), VERDICT), np.zeros(0)
    verdicts["kept"] = kept
    scores = np.zeros(len(requests), SCORES)
    return Examples(1, DECIDING, True, [""], list(comparisons), requests, scores, ads, verdicts, *[none] * 4)


def peek(ledger: Ledger) -> tuple[dict[str, Interval | None], bool]:
    """Every interval, and whether the sample ratio check fires."""
    shadow, live = policy_intervals(ledger.tally), live_figures(ledger.comparisons.current)
    intervals = {
        f"shadow, {name}: {figure.name}": getattr(shadow[policy], figure.name)
        for policy, name in zip(POLICIES[1:], STAND_INS[1:], strict=True)
        for figure in fields(shadow[policy])
    }
    contrasts = live.contrasts | live.outcomes["order"]._asdict()
    return intervals | {f"live: {name}": each.interval for name, each in contrasts.items()}, live.sample_ratio.mismatch


def check(world: World, runs: int) -> tuple[Counter[str], Counter[str], dict[str, float]]:
    """By figure: the runs in which it ever missed, those that ended on a claim, and its median last width."""
    truths, missed, claimed, widths = world.truths(), Counter[str](), Counter[str](), {}
    for seed in range(runs):
        ledger, wrong = Ledger(), set()
        for examples, expected, outcomes in world.blocks(seed):
            ledger.add(examples, np.zeros(len(examples), np.int64), expected, _NO_CURVES, TERMS)
            ledger.add_outcomes(outcomes, TERMS)
            intervals, mismatch = peek(ledger)
            known = {name: each for name, each in intervals.items() if each}
            wrong |= {name for name, (low, high) in known.items() if not low - 1e-9 <= truths[name] <= high + 1e-9}
            wrong |= {"sample ratio"} if mismatch else set()
        missed.update(wrong | {f"any {kind} figure" for kind in ("live", "shadow") if any(kind in w for w in wrong)})
        claimed.update(name for name, each in known.items() if each.sign)
        for name, (low, high) in known.items():
            widths.setdefault(name, []).append(high - low)
    return missed, claimed, {name: float(np.median(each)) for name, each in widths.items()}


@click.command(help=__doc__)
@click.option("--runs", default=1000)
@click.option("--sigma", default=World.sigma, help="Of the logarithm of prices and of outcomes' values.")
@click.option("--poor-ctr", default=World.poor_ctr, help="The CTR of the poor quarter of slates, against the others'.")
@click.option("--live", is_flag=True, help="Let treatment withhold the poor slates.")
@click.option("--users", default=World.users)
@click.option("--requests", default=World.requests, help="Per run.")
@click.option("--peeks", default=World.peeks, help="Per run, closest together at its start.")
def main(runs: int, **options: object) -> None:
    world = World(**options)
    missed, claimed, widths = check(world, runs)
    truths = world.truths()
    click.echo(f"{'':55}{'truth':>8}{'missed':>8}{'not 0':>8}{'width':>8}")
    for name, width in sorted(widths.items()):
        click.echo(f"{name:55}{truths[name]:8.3f}{missed[name] / runs:8.1%}{claimed[name] / runs:8.1%}{width:8.3f}")
    for name in ("any live figure", "any shadow figure", "sample ratio"):
        click.echo(f"{name:63}{missed[name] / runs:8.1%}")


if __name__ == "__main__":
    main()
