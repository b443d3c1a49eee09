"""The measurement of every method on one log."""

from collections.abc import Iterable

from tqdm import tqdm

from benchmarks.real_clicks.engine import EngineScorer
from benchmarks.real_clicks.logs import ClickLog
from benchmarks.real_clicks.peers import score_peers
from benchmarks.real_clicks.product import score_product
from benchmarks.real_clicks.protocol import (
    SlateTable,
    count_slates,
    select_latest_users,
    split_users,
)
from benchmarks.real_clicks.report import Results


def measure_log(
    log: ClickLog, sizes: Iterable[int], *, is_validation: bool = False, has_product: bool = False
) -> Results:
    """Score the test users after training on at most each of `sizes` slates, and on all of them.

    `is_validation` discards the test users, and splits the training users in the same way.
    """
    training, test_users = split_users(log.users)
    if is_validation:
        training, test_users = split_users(training)
    test, engine, total = SlateTable(test_users), EngineScorer(log), count_slates(training)
    results = Results(log, test, {})
    for size in tqdm(
        sorted({min(size, total) for size in [*sizes, total]}), log.name, disable=None
    ):
        users = select_latest_users(training, size)
        results.scores[size] = engine.score_variants(users, test) | score_peers(log, users, test)
    if has_product:
        results.scores[total] |= score_product(log, training, test)
    return results
