"""Compile the kernels and build the font list, so that the image's first run is as quick as any."""

import numpy as np
import pandas as pd

import glen_bids
import glen_bids.plotting
from glen_bids.options.methods import METHODS

signals = np.random.default_rng(0).normal(size=(42, 24, 100))
signals[21:, :10] += signals[21:, :10].mean(axis=1, keepdims=True)
matrices = np.array([np.corrcoef(each) for each in signals])
people = pd.DataFrame({"two": np.repeat(["a", "b"], 21), "three": np.repeat(["a", "b", "c"], 14)})
# A kernel is compiled for each type and layout of its arrays, and those differ in an F test.
for term in people:
    for method in METHODS:
        glen_bids.glen(matrices, people, term, method=method, n_permutations=99, n_resamples=1)
glen_bids.detect(np.abs(matrices[-1]), tune=True, organisation=True, n_permutations=9)
glen_bids.find_subnetworks(np.abs(matrices[-1]))
