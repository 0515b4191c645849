"""What the benchmarks share: arguments, parallel draws, and running a method on a sample."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np

from glen_bids.arrays import positions
from glen_bids.errors import InputError
from glen_bids.inference.adaptive.background import Background
from glen_bids.inference.analysis import analyse, design_for
from glen_bids.inference.comparison.nbs import NBS
from glen_bids.inference.design.permutation import Permuter, Shuffles, p_values
from glen_bids.inference.edges.model import fit_edges
from glen_bids.options.inference import Settings
from glen_bids.workers import Workers

REPORTED_SEED = 2028
"""The figures in the docs come from this seed. Develop on any other."""

METHODS = {
    "adaptive": {},
    "paper": {"method": "paper"},
    "nbs": {"method": "nbs"},
    "tfnbs 0.4": {"method": "tfnbs", "tfnbs_extent": 0.4},
    "tfnbs 0.75": {"method": "tfnbs", "tfnbs_extent": 0.75},
    "maxt": {"method": "maxt"},
    "fdr": {"method": "fdr"},
    "localfdr": {"method": "localfdr"},
}
NBS_AFTER_BACKGROUND = "nbs + background"


def arguments(description, draws, **lists):
    """Parse --draws, --seed, and a list option for each keyword."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    for name, default in lists.items():
        parser.add_argument(f"--{name}", nargs="+", default=list(default))
    return parser.parse_args()


def repeat(draw, args, *more):
    """Return ``draw(rng, *more)`` for each draw, on all cores. Each setting has its own stream."""
    stream = list(repr(more).encode())
    rngs = (np.random.default_rng([args.seed, k, *stream]) for k in range(args.draws))
    return np.array(joblib.Parallel(-1)(joblib.delayed(_usable)(draw, rng, more) for rng in rngs))


def _usable(draw, rng, more):
    """Draw again in the rare case that a small sample's covariates are collinear."""
    try:
        return draw(rng, *more)
    except InputError as error:
        if "collinear" not in str(error):
            raise
        return _usable(draw, rng, more)


def analysed(sample, rng, **options):
    settings = {"n_permutations": 199, "n_resamples": 0, "seed": int(rng.integers(2**31))}
    settings = Settings(model=sample.model, **settings | options)
    return analyse(sample.edges, sample.table, settings, Workers(1))


def significant(sample, rng, method, **options):
    """Return the significant subnetworks of one of METHODS, or of NBS after the background step."""
    if method == NBS_AFTER_BACKGROUND:
        return _nbs_after_background(sample, rng)
    return analysed(sample, rng, **METHODS[method] | options).significant


def called(sample, subnetworks):
    """Return each edge's direction where it is in a subnetwork, and 0 elsewhere."""
    signs = np.zeros(sample.edges.shape[1], int)
    for each in subnetworks:
        signs[positions(each.edges, sample.n_nodes)] = each.direction or 2
    return signs


def _nbs_after_background(sample, rng):
    settings, workers = Settings(model=sample.model, method="nbs"), Workers(1)
    model = fit_edges(sample.edges, design_for(sample.edges, sample.table, settings), "t", workers)
    background, nbs = Background.fit(model, model.tested), NBS(model, settings)
    scale = np.std(list(background.noise_maps(64)))

    def maps(shuffles):
        return [each.values[0] / scale for each in background.shuffled(shuffles)]

    permute = Permuter(model.design, 199, int(rng.integers(2**31)), workers)
    null = permute(lambda shuffles: nbs.largest(maps(shuffles)), "")
    found = nbs.candidates(maps(Shuffles.none(model.design))[0])
    return [each for each in found if p_values(each.statistic, null) <= 0.05]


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
