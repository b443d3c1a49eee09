"""The hyperparameters of the `thesis` strategy."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class ThesisConfig:
    """The defaults are those of the thesis, except where stated."""

    prior_deviation: float = 0.5
    """Not from the thesis, which specifies a normal prior without its parameters."""
    max_constraints: int = 500
    """Not from the thesis. Older constraints are dropped, because each step checks all of them."""
    grid_step: float = 0.02
    stay_chance: float = 0.5
    jump_chance: float = 0.1
    """The probability that a move covers 2 to `longest_jump` cells instead of 1."""
    longest_jump: int = 4
    burn_in: int = 3000
    lag: int = 100
    samples: int = 10_000
    ranking_samples: int = 50
    random_share: float = 2 / 7
    clusters: int = 7
    cluster_clicks: int = 3
    """A visitor with at most this many choices also gets samples from a cluster."""

    def __post_init__(self) -> None:
        limits: dict[str, tuple[type, float, float]] = {
            "prior_deviation": (float, 0.001, 1000),
            "max_constraints": (int, 1, inf),
            "grid_step": (float, 0.0001, 1),
            "stay_chance": (float, 0, 0.99),
            "jump_chance": (float, 0, 1),
            "longest_jump": (int, 2, inf),
            "burn_in": (int, 0, inf),
            "lag": (int, 1, inf),
            "samples": (int, 8, inf),
            "ranking_samples": (int, 1, self.samples),
            "random_share": (float, 0, 1),
            "clusters": (int, 1, inf),
            "cluster_clicks": (int, 0, inf),
        }
        for name, (value_type, low, high) in limits.items():
            value = getattr(self, name)
            has_valid_type = isinstance(value, (int, value_type))
            if not (has_valid_type and low <= value <= high):
                type_name = "a whole number" if value_type is int else "a number"
                raise ValueError(f"{name} must be {type_name} from {low} to {high}, not {value!r}")
