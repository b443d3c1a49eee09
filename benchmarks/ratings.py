"""The rating predictors beside scikit-surprise, on generated ratings.

python -m benchmarks.ratings [--only small large memory]
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import config  # noqa: F401 (before NumPy)

# isort: split
import numpy as np

from recommender.engine.collaborative.matrix import RatingMatrix
from recommender.evaluation.cross_validation import (
    PREDICTORS,
    compute_rmse,
    generate_ratings,
    split_folds,
)

SIZES = {"small": (943, 1682, 100_000), "large": (6040, 3706, 1_000_000)}
"""Users, items and ratings, as in MovieLens 100K and 1M."""
MEMORY_TEST_SIZE = 100_000, 5000, 1_000_000
MEMORY_TEST_PREDICTIONS = 5000


def measure_predictor(
    name: str, training: RatingMatrix, test_set: RatingMatrix
) -> tuple[float, float]:
    """Return the RMSE and the CPU seconds of the predictor `name`."""
    training = training.take(slice(None))  # A copy, without other predictors' cached values.
    start_time = time.process_time()
    model = PREDICTORS[name].fit(training, np.random.default_rng(0))
    predictions = model.predict(test_set.users, test_set.items)
    return compute_rmse(predictions - test_set.values), time.process_time() - start_time


def measure_surprise(
    name: str, training: RatingMatrix, test_set: RatingMatrix
) -> tuple[float, float]:
    """Return the RMSE and CPU seconds of Surprise's equivalent, excluding its data loading."""
    import surprise

    def get_rows(ratings: RatingMatrix) -> list[tuple]:
        columns = ratings.users.tolist(), ratings.items.tolist(), ratings.values.tolist()
        return list(zip(*columns, strict=True))

    dataset = surprise.Dataset(surprise.Reader(rating_scale=(1, 5)))
    trainset, test_rows = (
        dataset.construct_trainset([(*row, 0) for row in get_rows(training)]),
        get_rows(test_set),
    )
    options = {"name": "pearson", "user_based": name == "user_knn"}
    model = surprise.KNNWithMeans(sim_options=options, verbose=False)
    if name == "factors":
        model = surprise.SVD(random_state=0)
    start_time = time.process_time()
    predictions = model.fit(trainset).test(test_rows)
    seconds = time.process_time() - start_time
    return compute_rmse(
        np.array([prediction.est for prediction in predictions]) - test_set.values
    ), seconds


def generate_split(size: tuple[int, int, int]) -> tuple[RatingMatrix, RatingMatrix]:
    rng = np.random.default_rng(0)
    return next(split_folds(generate_ratings(*size, rng), rng))


def measure_peak_memory(name: str) -> tuple[float, float]:
    training, test_set = generate_split(MEMORY_TEST_SIZE)
    _, seconds = measure_predictor(name, training, test_set.take(slice(MEMORY_TEST_PREDICTIONS)))
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6, seconds


def main(parts: list[str]) -> None:
    if "memory" in parts:
        for name in PREDICTORS:
            with ProcessPoolExecutor(1, get_context("spawn")) as executor:
                megabytes, seconds = executor.submit(measure_peak_memory, name).result()
            print(
                f"{MEMORY_TEST_SIZE[0]:,} users, {name}: {megabytes:.0f} MB, {seconds:.1f} s",
                flush=True,
            )
    for size in (SIZES[part] for part in parts if part != "memory"):
        training, test_set = generate_split(size)
        for name in PREDICTORS:
            error, seconds = measure_predictor(name, training, test_set)
            peer_error, peer_seconds = measure_surprise(name, training, test_set)
            print(
                f"| {size[2]:,} | `{name}` | {error:.3f} | {peer_error:.3f} | {seconds:.2f} "
                f"| {peer_seconds:.2f} | {peer_seconds / seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    all_parts = ["memory", *SIZES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=all_parts, default=all_parts)
    main(parser.parse_args().only)
