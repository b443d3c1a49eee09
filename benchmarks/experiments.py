"""Check the experiments' statistics by simulation, and print the tables of docs/experiments.md.

    python -m benchmarks.experiments CATALOGUE [--guests 1500] [--runs 1000] [--cache FOLDER]

Simulated users visit the real strategies once. Each experiment then samples its visitors from them.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import config  # noqa: F401 (before NumPy)

# isort: split
import numpy as np
from django.utils.text import slugify

from recommender.engine.arrays import Floats, RowIndices
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.ranking.interleaving import interleave_rankings
from recommender.engine.statistics.confidence_sequence import Difference, compare_arms
from recommender.engine.strategies.base import Strategy
from recommender.engine.strategies.baselines import SORT_PREFIX, SortStrategy
from recommender.engine.strategies.registry import STRATEGIES
from recommender.evaluation.sessions import SLATE_SIZE, StrategyRecommender, run_session
from recommender.evaluation.simulator import UserSeed
from recommender.evaluation.user_models import ItemFeatures

DAYS = 28
MEAN_SLATES, MAX_SLATES = 4, 20
RETURN_PROBABILITY, MEAN_GAP_DAYS = 0.4, 3
POWER, MAX_VISITORS = 0.8, 40_960
PARETO_SHAPE = 1.16
"""The shape that gives the 80-20 rule."""
PAIRS = [
    ("sort:-rating", "taste"),
    ("popular", "taste"),
    ("sort:-rating", "sort:price"),
    ("popular", "profile"),
]
DecisionRule = Callable[[Difference], str | None]
Run = list[Difference]
"""One experiment, as seen on each day that had enough data."""
Clicks = Callable[[tuple[str, ...]], Floats]


class Interleaver:
    """Team-draft interleaving in which both arms learn from every click, as on the site."""

    def __init__(self, arms: Sequence[StrategyRecommender], rng: np.random.Generator) -> None:
        self.arms, self.rng = arms, rng
        self.teams: list[str] = []

    def get_slate(self) -> RowIndices:
        a, b = (arm.get_slate().tolist() for arm in self.arms)
        rows, teams = interleave_rankings(a, b, SLATE_SIZE, self.rng)
        self.teams.append(teams)
        return np.array(rows)

    def record_clicks(self, slate: RowIndices, clicks: list[int]) -> None:
        for arm in self.arms:
            arm.record_clicks(slate, clicks)


def simulate_clicks(
    item_index: ItemIndex, names: Sequence[str], guests: int, seed: int = 0
) -> Floats:
    """Return click counts by user, day since arrival and arm. Two `names` are interleaved."""
    item_features = ItemFeatures(item_index)
    strategies: list[Strategy] = [
        SortStrategy(name) if name.startswith(SORT_PREFIX) else STRATEGIES[name]() for name in names
    ]
    clicks = np.zeros((guests, DAYS, len(names)))
    for user_index in range(guests):
        # The other kinds click once on any list, so A/B could tell no two strategies apart.
        user, user_rng, rng = UserSeed(seed, "browser", user_index).create_user(item_features)
        slates = min(user_rng.geometric(1 / MEAN_SLATES), MAX_SLATES)
        gap_days = user_rng.geometric(1 / MEAN_GAP_DAYS, slates) * (
            user_rng.random(slates) < RETURN_PROBABILITY
        )
        days = np.minimum(gap_days.cumsum() - gap_days[0], DAYS - 1)
        arms = [StrategyRecommender(strategy, item_index, rng) for strategy in strategies]
        interleaved = Interleaver(arms, rng) if len(arms) > 1 else None
        for index, impression in enumerate(
            run_session(user, interleaved or arms[0], user_rng, slates)
        ):
            teams = interleaved.teams[index] if interleaved else "A" * SLATE_SIZE
            for position in impression.clicks:
                if teams[position] != "-":
                    clicks[user_index, days[index], "AB".index(teams[position])] += 1
    return clicks


def decide_sequentially(difference: Difference) -> str | None:
    return difference.winner


def decide_naively(difference: Difference) -> str | None:
    """Return the winner by the fixed-horizon 95% interval, which is valid for one analysis."""
    if abs(difference.estimate) > 1.96 * difference.standard_error:
        return "B" if difference.estimate > 0 else "A"
    return None


@dataclass(frozen=True)
class Trial:
    """The simulated users' clicks, from which experiments are sampled."""

    clicks: Floats
    """Counts by user, day and arm. An A/B experiment observes one arm of each user."""
    paired: bool

    @classmethod
    def ab(cls, a: Floats, b: Floats) -> Trial:
        return cls(np.concatenate([a, b], axis=2), paired=False)

    def mirror_arms(self) -> Trial:
        """Return the trial with each user duplicated, with the arms swapped.

        A finite A/A sample has a random imbalance, which a large experiment would correctly
        detect. It is removed here and reported separately.
        """
        return Trial(np.concatenate([self.clicks, self.clicks[..., ::-1]]), self.paired)

    def thin_clicks(self, fraction: float, rng: np.random.Generator) -> Trial:
        """Return the trial with each click kept with probability `fraction`, like bookings."""
        sampled_clicks = rng.binomial(self.clicks.astype(int), fraction)
        return Trial(sampled_clicks.astype(float), self.paired)

    def skew_activity(self, rng: np.random.Generator) -> Trial:
        """Return the trial with each user's clicks scaled by a Pareto-distributed factor."""
        repeats = np.floor(1 + rng.pareto(PARETO_SHAPE, len(self.clicks)))
        return Trial(self.clicks * repeats[:, None, None], self.paired)

    @property
    def gap(self) -> Difference:
        """The mean of B minus A over all users, each of whom sees both arms."""
        gaps = np.diff(self.clicks.sum(axis=1))
        return Difference(float(gaps.mean()), float(gaps.std() / len(gaps) ** 0.5), len(gaps))

    def simulate_runs(
        self,
        visitors: int,
        count: int,
        rng: np.random.Generator,
        days: int = DAYS,
        arrival_days: int | None = None,
    ) -> list[Run]:
        cumulative_clicks = self.clicks.cumsum(axis=1)

        def generate_analyses() -> Iterator[Difference | None]:
            guests = rng.integers(len(cumulative_clicks), size=visitors)
            arrivals = np.sort(rng.integers(arrival_days or days, size=visitors))
            in_b = rng.random(visitors) < 0.5
            for day in range(days):
                arrived_count = np.searchsorted(arrivals, day, side="right")
                a, b = cumulative_clicks[
                    guests[:arrived_count], np.minimum(day - arrivals[:arrived_count], DAYS - 1)
                ].T
                if not self.paired:
                    a, b = a[~in_b[:arrived_count]], b[in_b[:arrived_count]]
                yield compare_arms(a, b, self.paired)

        return [list(filter(None, generate_analyses())) for _ in range(count)]

    @property
    def better_arm(self) -> str:
        return "B" if self.gap.estimate > 0 else "A"

    def find_sample_size(self, runs: int, rng: np.random.Generator) -> int | None:
        """Return the sample size at which the better arm wins with `POWER` within `DAYS`.

        Return None if it exceeds `MAX_VISITORS`.
        """

        def has_power(visitors: float) -> bool:
            return (
                compute_win_rate(self.simulate_runs(round(visitors), runs, rng), self.better_arm)
                >= POWER
            )

        low = 10.0
        while not has_power(2 * low):
            low *= 2
            if low >= MAX_VISITORS:
                return None
        for step in (2**0.5, 2**0.25, 2**0.125, 2**0.0625):
            low *= 1 if has_power(low * step) else step
        return round(low * 2**0.0625)


def compute_win_rate(
    runs: Sequence[Run], arms: str = "AB", verdict: DecisionRule = decide_sequentially
) -> float:
    """Return the fraction of `runs` whose first declared winner is one of `arms`."""
    winners = [next(filter(None, map(verdict, run)), "-") for run in runs]
    return sum(winner in arms for winner in winners) / len(runs)


def format_per_100(gap: Difference) -> str:
    return f"{100 * gap.estimate:+.0f} ± {100 * gap.standard_error:.0f}"


def measure_false_positives(
    clicks: Clicks, runs: int, rng: np.random.Generator
) -> Iterator[list[str]]:
    single_arm, interleaved = clicks(("taste",)), Trial(clicks(("taste", "taste")), paired=True)
    clicks_per_100 = f"{100 * single_arm.sum() / len(single_arm):.0f}"
    yield [
        "Clicks for 100 guests",
        clicks_per_100,
        "Interleaved A/A gap",
        format_per_100(interleaved.gap),
    ]
    null_trials = [Trial.ab(single_arm, single_arm), interleaved]
    unequal = [trial.skew_activity(rng) for trial in null_trials]
    rare, both = (
        [trial.thin_clicks(0.01, rng) for trial in trials] for trials in (null_trials, unequal)
    )
    yield ["A/A", "A/B", "Interleaving", "A/B, naive", "Interleaving, naive"]
    for label, trials, visitors, run_options in [
        ("500 visitors in 28 days", null_trials, 500, {}),
        ("5,000 in 28 days", null_trials, 5000, {}),
        ("5,000 in 180 days", null_trials, 5000, {"days": 180}),
        ("2,000 who all come on the first day", null_trials, 2000, {"arriving_for": 1}),
        ("5,000 of very unequal activity", unequal, 5000, {}),
        ("5,000, counting 1 click in 100", rare, 5000, {}),
        ("5,000, both unequal and 1 in 100", both, 5000, {}),
    ]:
        results = [
            trial.mirror_arms().simulate_runs(visitors, runs, rng, **run_options)
            for trial in trials
        ]
        rates = [
            compute_win_rate(trial_runs, "AB", rule)
            for rule in (decide_sequentially, decide_naively)
            for trial_runs in results
        ]
        yield [label, *(f"{fraction:.1%}" for fraction in rates)]


def measure_power(clicks: Clicks, runs: int, rng: np.random.Generator) -> Iterator[list[str]]:
    yield ["A, B", "Design", "First day", "Gap", "Found", "Other arm", "Visitors needed"]
    for a, b in PAIRS:
        for design, trial in {
            "A/B": Trial.ab(clicks((a,)), clicks((b,))),
            "Interleaving": Trial(clicks((a, b)), paired=True),
        }.items():
            gaps = Trial(trial.clicks[:, :1], trial.paired).gap, trial.gap
            results = trial.simulate_runs(2000, runs, rng)
            correct_rate = compute_win_rate(results, trial.better_arm)
            rates = f"{correct_rate:.1%}", f"{compute_win_rate(results) - correct_rate:.1%}"
            sample_size = trial.find_sample_size(max(1, runs // 4), rng)
            visitors = f"{sample_size:,}" if sample_size else f"over {MAX_VISITORS:,}"
            yield [f"`{a}`, `{b}`", design, *map(format_per_100, gaps), *rates, visitors]


def main() -> None:
    import django

    django.setup()
    from hotels.features import FEATURES
    from hotels.importing.in_memory import load_destination_items
    from hotels.importing.options import ImportOptions

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("--guests", type=int, default=1500)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument(
        "--cache", type=Path, help="Keeps the visits. Empty it if the code changes."
    )
    options = parser.parse_args()
    item_index = ItemIndex(FEATURES, load_destination_items(options.catalogue, ImportOptions()))

    @cache
    def clicks(names: tuple[str, ...]) -> Floats:
        if not options.cache:
            return simulate_clicks(item_index, names, options.guests)
        name = slugify(" ".join([options.catalogue.stem, str(options.guests), *names]))
        if not (file := options.cache / f"{name}.npy").exists():
            options.cache.mkdir(parents=True, exist_ok=True)
            np.save(file, simulate_clicks(item_index, names, options.guests))
        return np.asarray(np.load(file))

    for table in (measure_power, measure_false_positives):
        for row in table(clicks, options.runs, np.random.default_rng(0)):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
