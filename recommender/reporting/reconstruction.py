"""Reconstruction of a past posterior, from the basis and population that a stored row names."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import numpy as np
from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError, InterfaceError

from recommender import models
from recommender.candidates.assignment import load_strategy
from recommender.candidates.bases import load_basis
from recommender.candidates.context import ServingContext, get_recorded_context
from recommender.catalogues.registry import CATALOGUES
from recommender.engine.candidates.index import ItemIndex
from recommender.engine.explanations.utility import LinearUtility
from recommender.engine.feedback.choices import Choice
from recommender.engine.strategies import baselines
from recommender.engine.strategies.base import Evidence, PosteriorSample, SamplingMode, Strategy
from recommender.engine.strategies.registry import STRATEGIES
from recommender.exceptions import Refusal
from recommender.learning.posteriors import load_posterior_sample
from recommender.tracking.history import EventWindow, load_history

logger = logging.getLogger(__name__)


class ReconstructionError(Exception):
    """A catalogue, scope or strategy of the posterior is missing. Staff see the message."""


@contextmanager
def collect_warnings(warnings: list[str]) -> Iterator[None]:
    """Suppress any non-database error, and append a message about it to `warnings`.

    The page must still render, because staff need it most when a visitor's strategy fails.
    """
    try:
        yield
    except DatabaseError, InterfaceError:
        raise
    except ReconstructionError as error:
        warnings.append(f"{error} The belief cannot be rebuilt.")
    except Exception as error:
        logger.exception("Posterior reconstruction failed.")
        warnings.append(f"Rebuilding the belief failed with {type(error).__name__}. See the log.")


@dataclass
class Reconstruction:
    """A past model state over the current items. `warnings` lists what could not be restored."""

    context: ServingContext
    choices: Sequence[Choice]
    events: EventWindow
    warnings: list[str]
    # Seeded, so that a page shows the same values on every load.
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def strategy(self) -> Strategy:
        return self.context.strategy

    @property
    def item_index(self) -> ItemIndex:
        return self.context.item_index

    @cached_property
    def evidence(self) -> Evidence:
        return self.strategy.repair(self.item_index, self.choices)

    @cached_property
    def posterior(self) -> PosteriorSample:
        return self.evidence.sample(SamplingMode.FULL, self.rng)

    @cached_property
    def utility(self) -> LinearUtility | None:
        return LinearUtility.from_strategy(self.strategy, self.item_index.basis)


def reconstruct_posterior(
    source: models.Slate | models.Posterior,
    strategy_name: str,
    population_version: int,
    before: datetime | None = None,
) -> Reconstruction:
    """Return the model state behind `source`, optionally from only the choices `before` a time.

    A lost basis or population is replaced by the default, with a warning.
    """
    if source.catalogue not in CATALOGUES:
        raise ReconstructionError(f"The catalogue “{source.catalogue}” is no longer installed.")
    if strategy_name not in STRATEGIES and not strategy_name.startswith(baselines.SORT_PREFIX):
        raise ReconstructionError(f"The strategy “{strategy_name}” is no longer installed.")
    occasion = source.filters.get("occasion") if isinstance(source, models.Slate) else None
    try:
        context = get_recorded_context(CATALOGUES[source.catalogue], source.scope, occasion)
    except Refusal:
        raise ReconstructionError(f"“{source.scope}” is no longer in the catalogue.") from None
    if not len(context.item_index):
        raise ReconstructionError(f"“{source.scope}” has no {context.catalogue.item_name}s left.")
    warnings = []
    try:
        context = _replace_basis(context, source.basis_version)
    except ObjectDoesNotExist, LookupError, TypeError, ValueError:
        warnings.append("The basis of that time is lost, so today's scales the features.")
    try:
        strategy = load_strategy(strategy_name, population_version)
    except (ObjectDoesNotExist, LookupError, TypeError, ValueError, EOFError) as error:
        reason = "has been deleted" if isinstance(error, ObjectDoesNotExist) else "is damaged"
        warnings.append(
            f"Population {population_version} {reason}, so this starts from the strategy's "
            "built-in prior, and can differ from what was served."
        )
        strategy, population_version = load_strategy(strategy_name, 0), 0
    context = replace(context, strategy=strategy, population_version=population_version)
    return Reconstruction(context, *load_history(source.visitor_id, context, before), warnings)


def _replace_basis(context: ServingContext, basis_version: str) -> ServingContext:
    """Return a context whose items are encoded in `basis_version`, without mutating any cache."""
    if basis_version in ("", context.item_index.basis.version):  # An external list names none.
        return context
    cached_scope, item_index = copy(context.cached_scope), copy(context.item_index)
    cached_scope.item_index, item_index.basis = item_index, load_basis(basis_version)
    item_index.design_matrix = item_index.basis.encode(item_index.items)
    return replace(context, cached_scope=cached_scope)


def load_stored_sample(
    row: models.Posterior, reconstruction: Reconstruction
) -> PosteriorSample | None:
    """Return the posterior sample that `row` stores, or `None` if it is corrupt."""
    try:
        sample = load_posterior_sample(row)
    except Exception:  # NumPy raises many exception types for corrupt bytes.
        return None
    draws = sample.draws
    is_valid = draws.ndim == 2 and len(draws) and np.isfinite(draws).all()
    if is_valid and reconstruction.utility:
        is_valid = draws.shape[1] == len(reconstruction.utility.weight_features)
    return sample if is_valid else None
