"""How each package's costs compare with those of the other packages in its slate."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

type ReasonKind = Literal["cheapest", "saves", "spends"]


class CostComparison(NamedTuple):
    """A positive difference in minor units, in one slot or else in the total."""

    kind: ReasonKind
    slot_index: int | None
    amount: int


def compare_costs(costs: Sequence[int], others: Sequence[Sequence[int]]) -> list[CostComparison]:
    """Return whether `costs` has the lowest total, and the slots where it saves and spends most.

    A slot is compared with its mean cost in `others`, and the total with their lowest total.
    """
    if not others:
        return []
    differences = [
        round(cost - Fraction(sum(other_costs), len(others)))
        for cost, *other_costs in zip(costs, *others, strict=True)
    ]
    lowest, highest = min(differences), max(differences)
    comparisons = [
        CostComparison("cheapest", None, min(map(sum, others)) - sum(costs)),
        CostComparison("saves", differences.index(lowest), -lowest),
        CostComparison("spends", differences.index(highest), highest),
    ]
    return [comparison for comparison in comparisons if comparison.amount > 0]
