"""Validation of a new experiment, for the admin and the command."""

from collections.abc import Iterable, Iterator

from recommender.catalogues.base import Catalogue
from recommender.engine.features.types import Number
from recommender.engine.strategies.baselines import SORT_PREFIX
from recommender.engine.strategies.registry import STRATEGIES
from recommender.models import Experiment

DEFAULT_ATTRIBUTION_DAYS = 14


def list_sort_strategies(catalogues: Iterable[Catalogue]) -> list[str]:
    features = (feature for catalogue in catalogues for feature in catalogue.features)
    names = dict.fromkeys(feature.name for feature in features if isinstance(feature, Number))
    return [f"{SORT_PREFIX}{sign}{name}" for name in names for sign in ("", "-")]


def iter_start_errors(
    catalogue: Catalogue, arm_a: str | None, arm_b: str | None
) -> Iterator[tuple[str | None, str]]:
    """Yield the field and message of each reason why an experiment cannot start."""
    if running := Experiment.objects.filter(catalogue=catalogue.name, ended_at=None).first():
        yield None, f"End “{running}” first. A catalogue runs one at a time."
    for field, arm in ("arm_a", arm_a), ("arm_b", arm_b):
        if not arm or arm in [*STRATEGIES, *list_sort_strategies([catalogue])]:
            continue
        if arm.startswith(SORT_PREFIX):
            yield field, f"The {catalogue.name} have no such number to sort by."
        else:
            yield field, f"There is no strategy {arm!r}. Use {', '.join(STRATEGIES)}."
