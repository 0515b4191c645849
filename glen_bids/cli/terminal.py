"""Progress, findings and errors as a user sees them."""

import atexit
import errno
import gc
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from glen_bids.errors import InputError, listing
from glen_bids.options.data import Resources

if TYPE_CHECKING:
    from glen_bids.workers import Workers
    from glen_bids.workflows.group import Finished
    from glen_bids.workflows.outcomes import Outcome

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR")


def guarded(command: Callable[[], int]) -> int:
    """Run a command, turning whatever the user can put right into one message."""
    # Work is spread over workers, each with one thread. Libraries read this as they load.
    if "numpy" not in sys.modules:
        os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS})
        gc.set_threshold(200_000)  # Loading them makes many objects and no garbage.
        atexit.register(gc.freeze)  # Nor is there a point in collecting on the way out.
    try:
        status = command()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.strerror}: {error.filename}." if error.filename else f"{error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message += " Free some space and run the command again; what is finished is kept."
    except MemoryError:
        message = "Memory ran out. Use fewer workers (--nprocs) or a larger machine."
    except KeyboardInterrupt:
        print("Interrupted. What is finished is kept; run again to go on.", file=sys.stderr)
        return 130
    print(f"Error: {message}", file=sys.stderr)
    return 1


@contextmanager
def working(resources: Resources) -> Iterator[Workers]:
    """Provide workers whose progress is shown: as bars on a terminal, as lines in a log."""
    from rich.console import Console
    from rich.progress import Progress

    from glen_bids.workers import Workers

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        bar, begun = bars.add_task("Starting", total=None), set()

        def show(task: str, done: int, total: int) -> None:
            if done == 0:
                bars.reset(bar, total=total, description=task)
            bars.update(bar, completed=done)
            if not console.is_terminal and task not in begun:
                print(f"{task} ...", file=sys.stderr)
                begun.add(task)

        yield Workers(resources.nprocs or -1, resources.scheduler, show)


def show_outcomes(outcomes: list[Outcome], verbose: bool = False) -> int:
    """Say what became of the runs, and return the exit status: 1 if any failed."""
    for each in outcomes:
        if each.reason:
            word = "Failed" if each.status == "failed" else "Left out"
            print(f"{word}: {each.run}: {each.reason}", file=sys.stderr)
        elif verbose:
            print(f"{'Done' if each.status == 'done' else 'Up to date'}: {each.run}")
    for note in dict.fromkeys(note for each in outcomes for note in each.notes):
        runs = [each.run for each in outcomes if note in each.notes]
        whose = "" if len(runs) == len(outcomes) else f"{listing(runs, 3)}: "
        print(f"Note: {whose}{note}", file=sys.stderr)
    counts = Counter(each.status for each in outcomes)
    print(
        f"Runs: {counts['done']} done, {counts['current']} up to date, "
        f"{counts['excluded']} left out, {counts['failed']} failed."
    )
    return int(counts["failed"] > 0)


def show_finding(finished: Finished) -> None:
    """Say what an analysis found, and where it is."""
    from glen_bids.columns import scan_names

    print(finished.result.summary())
    for reason, rows in finished.result.exclusions.groupby("reason", sort=False):
        print(f"Not analysed, {reason}: {listing(scan_names(rows))}.")
    report = finished.place.file("report.html")
    print(f"Report: {report}" if report.exists() else f"Tables: {finished.place.folder}")


def show_terms(finished: list[Finished]) -> None:
    """Show the one table of a run that tested several terms."""
    if len(terms := finished[-1].result.terms):
        print(terms.to_string(index=False, na_rep="", float_format="%.3g"))
