"""The split of users, and the metrics of a method's scores."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from benchmarks.real_clicks.logs import User
from recommender.engine.arrays import Floats, RowIndices
from recommender.evaluation.event_replay import (
    NDCG_CUTOFF,
    TRAINING_FRACTION,
)
from recommender.evaluation.metrics import Estimate, estimate_clustered_mean

METRIC_LABELS = {
    "mrr": "MRR, all clicks",
    "mrr_last": "MRR, each user's last click",
    "mrr_new": "MRR, hotels new to a returning user",
    "ndcg": "NDCG@38, all searches",
    "ndcg_random": "NDCG@38, lists in random order",
}


def get_start_time(user: User) -> float:
    return user.slates[0].timestamp


def split_users(users: Sequence[User]) -> tuple[list[User], list[User]]:
    """Return the training users, by start time and truncated at the cutoff, and the test users."""
    cutoff = np.quantile([get_start_time(user) for user in users], TRAINING_FRACTION)
    training = [
        User(user.id, [event for event in user.events if event.timestamp < cutoff])
        for user in sorted(users, key=get_start_time)
        if get_start_time(user) < cutoff
    ]
    return training, [user for user in users if get_start_time(user) >= cutoff]


def count_slates(users: Sequence[User]) -> int:
    return sum(len(user.slates) for user in users)


def select_latest_users(users: Sequence[User], max_slate_count: int) -> Sequence[User]:
    """Return the longest suffix of `users` that has at most `max_slate_count` slates."""
    totals = np.cumsum([len(user.slates) for user in reversed(users)])
    return users[len(users) - int(totals.searchsorted(max_slate_count, "right")) :]


class SlateTable:
    """Users' slates as flat arrays, with a row for each displayed hotel."""

    def __init__(self, users: Sequence[User]) -> None:
        self.users = users
        self.slates = [slate for user in users for slate in user.slates]
        self.user_indices = np.arange(len(users)).repeat([len(user.slates) for user in users])
        self.sizes = np.array([len(slate.hotels) for slate in self.slates])
        self.starts = self.sizes.cumsum() - self.sizes
        self.positions = np.arange(self.sizes.sum()) - self.starts.repeat(self.sizes) + 1
        self.relevances = np.concatenate([slate.relevances for slate in self.slates])
        self.hotels = [hotel for slate in self.slates for hotel in slate.hotels]

    @cached_property
    def peer_features(self) -> Floats:
        return np.concatenate([slate.peer_features for slate in self.slates])

    def sum_by_slate(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def compute_ranks(self, scores: Floats) -> RowIndices:
        """Return each row's 1-based rank. Ties are broken at random, the same for every method."""
        random_keys = np.random.default_rng(0).random(len(scores))
        order = np.lexsort((random_keys, -scores, self.starts.repeat(self.sizes)))
        return self.positions[order.argsort()]

    def compute_metric(self, metric: str, scores: Floats) -> Floats:
        """Return one of `METRIC_LABELS` for each slate, or NaN where it does not apply."""
        match metric:
            case "mrr":
                return self.sum_by_slate((self.relevances > 0) / self.compute_ranks(scores))
            case "mrr_last":
                mask = np.diff(self.user_indices, append=-1) != 0
                values = self.compute_metric("mrr", scores)
            case "mrr_new":
                new_mask = np.concatenate(
                    [
                        np.zeros(size, bool) if slate.new_mask is None else slate.new_mask
                        for slate, size in zip(self.slates, self.sizes, strict=True)
                    ]
                )
                mask = self.sum_by_slate(self.relevances * new_mask) > 0
                values = self.compute_metric("mrr", np.where(new_mask, scores, -np.inf))
            case "ndcg":
                return self._compute_dcg(scores) / self._compute_dcg(self.relevances)
            case "ndcg_random":
                mask = np.array([slate.is_random_order for slate in self.slates])
                values = self.compute_metric("ndcg", scores)
        return np.where(mask, values, np.nan)

    def _compute_dcg(self, scores: Floats) -> Floats:
        ranks = self.compute_ranks(scores)
        discounts = np.where(ranks <= NDCG_CUTOFF, 1 / np.log2(1 + ranks), 0)
        return self.sum_by_slate((2**self.relevances - 1) * discounts)

    def estimate_mean(self, values: Floats) -> Estimate:
        """Return the mean of the slates' known `values`, with an error clustered by user."""
        if not (mask := ~np.isnan(values)).any():
            return Estimate(np.nan, np.nan)
        return estimate_clustered_mean(values[mask], self.user_indices[mask])
