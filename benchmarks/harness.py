"""What the benchmarks share: arguments, parallel draws, and running a method on a sample."""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from glen_bids.arrays import positions
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.method import Adaptive
from glen_bids.inference.analysis import Cohort
from glen_bids.inference.description.describe import describe
from glen_bids.inference.design.permutation import uncorrected
from glen_bids.inference.edges.transform import Recipe, fit_transform
from glen_bids.options.inference import Settings
from glen_bids.readers.atlases import as_atlas
from glen_bids.workers import Workers

REPORTED_SEED = 2029
"""The figures in the docs come from this seed. Develop on any other."""

ONE_CORE = Workers(1)
METHODS = {
    "adaptive": {},
    "nbs": {"method": "nbs"},
    "tfnbs 0.4": {"method": "tfnbs", "tfnbs_extent": 0.4},
    "tfnbs 0.75": {"method": "tfnbs", "tfnbs_extent": 0.75},
    "paper": {"method": "paper"},
    "maxt": {"method": "maxt"},
}


def arguments(description, draws, **lists):
    """Parse --draws, --seed, and a list option for each keyword."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    for name, default in lists.items():
        parser.add_argument(f"--{name}", nargs="+", default=list(default))
    return parser.parse_args()


def repeat(draw, args, setting, *more):
    """Return ``draw(rng, setting, *more)`` for each draw, on all cores.

    Each setting has a random stream of its own, whatever else is asked of it.
    """
    stream = list(repr(setting).encode())
    rngs = (np.random.default_rng([args.seed, k, *stream]) for k in range(args.draws))
    jobs = (joblib.delayed(_usable)(draw, rng, (setting, *more)) for rng in rngs)
    return np.array(joblib.Parallel(-1)(jobs), float)


def _usable(draw, rng, more):
    """Draw again in the rare case that a small sample's covariates are collinear."""
    try:
        return draw(rng, *more)
    except InputError as error:
        if "collinear" not in str(error):
            raise
        return _usable(draw, rng, more)


def fitted(sample, named=False):
    """Screen a sample as `glen_bids.fit` does. If ``named``, its regions are AAL's."""
    regions = pd.DataFrame({"name": map(str, range(sample.n_nodes))})
    regions = as_atlas("AAL90").regions if named else regions
    return Cohort.of(sample.edges, sample.table, regions, None, ONE_CORE)


def settings_for(sample, rng, **options):
    usual = {"n_permutations": 199, "n_resamples": 0, "seed": int(rng.integers(2**31))}
    return Settings(model=sample.model, **usual | sample.options | options)


def run_test(sample, rng, cohort=None, **options):
    """Run only the test of a sample's first term."""
    return (cohort or fitted(sample)).test(settings_for(sample, rng, **options))[0]


def analysed(sample, rng, named=False, **options):
    cohort = fitted(sample, named)
    return describe(run_test(sample, rng, cohort, **options), cohort)


def tuned(problem, tuning):
    """Run the default method with other constants or without a step."""
    with ONE_CORE.limits():
        method = Adaptive(problem, tuning)
        return method, method.find(uncorrected)


def logarithms(sample, shrinkage=0.2):
    """Replace a sample's edges by those of their plain matrix logarithms."""
    nodes, recipe = np.arange(sample.n_nodes), Recipe(shrinkage=shrinkage)
    return replace(
        sample, edges=fit_transform(sample.edges, "fisher-z", nodes, recipe, ONE_CORE)[1]
    )


def called(sample, subnetworks):
    """Mark the edges of some subnetworks."""
    marks = np.zeros(sample.edges.shape[1], bool)
    for each in subnetworks:
        marks[positions(each.edges, sample.n_nodes)] = True
    return marks


def regions_of(subnetworks):
    return np.unique(np.concatenate([[], *(each.nodes for each in subnetworks)]))


def seconds(function, repeats=3):
    """Return the shortest of a few timings."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


def measured(program, *words):
    """Run a program of this environment. Returns its seconds and its largest process in GB.

    A small process starts it, as a child's peak memory begins at its parent's.
    """
    command = [sys.executable, "-c", _MEASURE, Path(sys.executable).with_name(program), *words]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def show(title, table, digits=2):
    print(f"\n{title}\n{table.to_string(float_format=f'%.{digits}f')}", flush=True)
