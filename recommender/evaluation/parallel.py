"""A parallel map over worker processes."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

_worker_functions: list[Callable[[Any], Any]] = []
"""The mapped function holds a whole catalogue, so it is sent once to each worker, not per task."""


@dataclass(frozen=True)
class WorkerPool:
    """The configuration of a process pool."""

    process_count: int | None = None
    """One process for each core by default. With 1, tasks run in the calling process."""
    on_done: Callable[[], object] = lambda: None
    """Called after each task, to show progress."""

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> list[Result]:
        count = min(self.process_count or os.cpu_count() or 1, len(tasks))
        if count <= 1:
            return [self._report_progress(function(task)) for task in tasks]
        with ProcessPoolExecutor(
            count, initializer=_initialise_worker, initargs=(function,)
        ) as executor:
            return [self._report_progress(result) for result in executor.map(_run_task, tasks)]

    def _report_progress[Result](self, result: Result) -> Result:
        self.on_done()
        return result


def _initialise_worker(function: Callable[[Any], Any]) -> None:
    _worker_functions.append(function)


def _run_task(task: Any) -> Any:
    return _worker_functions[-1](task)
