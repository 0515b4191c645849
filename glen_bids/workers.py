"""Run independent jobs on this machine or on a Dask cluster, through one interface."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache
from queue import SimpleQueue
from typing import Any, cast

import joblib
from threadpoolctl import ThreadpoolController

from glen_bids.errors import InputError

_ATTEMPTS = 5
"""How often a cluster is sent the data of one call, if it keeps losing it."""

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the jobs done and the jobs in all."""


@dataclass(frozen=True)
class Workers:
    """Where jobs run.

    ``n_jobs`` counts as in joblib: -1 is every core that the process was given.
    """

    n_jobs: int = -1
    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.n_jobs == 0:
            raise InputError("n_jobs must be a number of cores, or -1 for all of them; got 0.")

    def __reduce__(self) -> tuple[Any, ...]:
        """Send only the cores along with a job: what shows progress stays with the user."""
        return Workers, (self.n_jobs,)

    @property
    def cores(self) -> int:
        """How many cores may be busy at once."""
        return int(joblib.effective_n_jobs(self.n_jobs))

    @property
    def local(self) -> Workers:
        """The same cores, unreported, for jobs that write to this process's memory."""
        return Workers(self.n_jobs)

    def limits(self) -> AbstractContextManager[Any]:
        """Give linear algebra one thread, so that rounding does not depend on the cores."""
        return cast(AbstractContextManager[Any], _libraries().limit(limits=1))

    def map[Shared, Job, Outcome](
        self,
        function: Callable[[Shared, Job], Outcome],
        shared: Shared,
        jobs: Sequence[Job],
        task: str,
        processes: bool = False,
    ) -> list[Outcome]:
        """Return ``function(shared, job)`` for each job, in order.

        ``processes`` is for jobs that hold the GIL.
        """
        return list(self.stream(function, shared, jobs, task, processes))

    def stream[Shared, Job, Outcome](
        self,
        function: Callable[[Shared, Job], Outcome],
        shared: Shared,
        jobs: Sequence[Job],
        task: str,
        processes: bool = False,
    ) -> Iterator[Outcome]:
        """Yield what `map` would return, one outcome at a time."""
        report = self.progress or (lambda *_: None)
        report(task, 0, len(jobs))
        with self.limits():
            if self.scheduler:
                outcomes = _on_cluster(self.scheduler, function, shared, jobs)
            elif (cores := min(self.cores, len(jobs))) <= 1:
                outcomes = (function(shared, job) for job in jobs)
            elif not processes:
                outcomes = _on_threads(cores, function, shared, jobs)
            else:
                with joblib.parallel_config("loky", inner_max_num_threads=1):
                    pool = joblib.Parallel(cores, return_as="generator")
                outcomes = pool(joblib.delayed(function)(shared, job) for job in jobs)
            for done, outcome in enumerate(outcomes, 1):
                report(task, done, len(jobs))
                yield outcome


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()


def _on_threads(
    cores: int, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
) -> Iterator[Any]:
    # joblib polls for outcomes every 10 ms, which is longer than many of these jobs take, and
    # Ctrl-C during Executor.map can leave one of its locks held. A SimpleQueue has neither fault.
    slots: list[SimpleQueue[tuple[Any, BaseException | None]]] = [SimpleQueue() for _ in jobs]
    waiting = deque(zip(slots, jobs, strict=True))

    def work() -> None:
        with suppress(IndexError):
            while True:
                slot, job = waiting.popleft()
                try:
                    slot.put((function(shared, job), None))
                except BaseException as error:
                    slot.put((None, error))

    with ThreadPoolExecutor(cores) as pool:
        try:
            for _ in range(cores):
                pool.submit(work)
            for slot in slots:
                outcome, error = slot.get()
                if error is not None:
                    raise error
                yield outcome
        finally:
            waiting.clear()


def _on_cluster(
    address: str, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.client import FutureCancelledError
    except ImportError:
        raise InputError(
            "A scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        done = 0
        for attempts_left in reversed(range(_ATTEMPTS)):
            client.wait_for_workers(1)
            [handle] = client.scatter([shared], broadcast=True, hash=False)
            futures = [
                client.submit(_alone, function, handle, job, pure=False) for job in jobs[done:]
            ]
            try:
                for future in futures:
                    yield future.result()
                    done += 1
                return
            except FutureCancelledError:
                # Dask drops copies that seem spare, so the last can go with a single worker.
                if not attempts_left:
                    raise


def _alone(function: Callable[[Any, Any], Any], shared: Any, job: Any) -> Any:
    _libraries().limit(limits=1)
    return function(shared, job)
