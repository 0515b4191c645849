"""Fit and test: from matrices and a table to findings. `description/` takes it from there."""

from dataclasses import dataclass, field
from importlib import import_module

import pandas as pd

from glen_bids.arrays import Array
from glen_bids.errors import InputError
from glen_bids.inference.design.model import Design, build_designs
from glen_bids.inference.design.permutation import Correction, joint_correction
from glen_bids.inference.edges.kinds import Screened, screen_matrices
from glen_bids.inference.hypothesis import chosen_edges, network_codes
from glen_bids.inference.method import Method
from glen_bids.inference.problem import Connectomes, Problem
from glen_bids.inference.results import Finding
from glen_bids.options.inference import Settings
from glen_bids.options.methods import METHODS
from glen_bids.passes import copy_rows
from glen_bids.workers import Workers


@dataclass(frozen=True)
class Tested:
    """One term's finding, with the method that made it and the correction for the other terms."""

    method: Method
    finding: Finding
    correct: Correction


@dataclass(frozen=True)
class Cohort:
    """Matrices, their people and their regions, ready to be tested for any term.

    The costly transform of the matrices is kept from one test to the next.
    """

    matrices: Screened
    table: pd.DataFrame
    regions: pd.DataFrame
    workers: Workers
    _latest: dict[bytes, Connectomes] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        edges: Array,
        table: pd.DataFrame,
        regions: pd.DataFrame,
        kind: str | None,
        workers: Workers,
    ) -> Cohort:
        """Screen (rows, edges) values. ``table`` has a row for each; ``regions`` has names."""
        with workers.limits():
            return cls(screen_matrices(edges, kind, workers), table, regions, workers)

    def problems(self, settings: Settings) -> list[Problem]:
        """Set up each tested term, all on the same rows."""
        designs = build_designs(self.table, settings, self.matrices.unusable)
        for design in designs:
            if design.rank > 1 and settings.tail != "both":
                raise InputError(
                    f"{design.term} has an F test, which has no direction. Leave out tail."
                )
        connectomes = self._connectomes(designs[0], chosen_edges(self.regions, settings))
        return [Problem(connectomes, design, settings, self.workers) for design in designs]

    def test(self, settings: Settings) -> list[Tested]:
        """Test each term, and do nothing else."""
        return run_tests(self.problems(settings))

    def _connectomes(self, design: Design, chosen: Array) -> Connectomes:
        if (key := design.rows.tobytes() + chosen.tobytes()) not in self._latest:
            edges, networks = self.matrices.edges, network_codes(self.regions)[0]
            self._latest.clear()
            if len(design.rows) < len(edges):
                edges = copy_rows(edges, self.workers, design.rows)
            self._latest[key] = Connectomes(
                edges, self.matrices.kind, chosen, networks, self.workers
            )
        return self._latest[key]


def run_tests(problems: list[Problem]) -> list[Tested]:
    """Test problems that share their rearrangements, correcting for their number."""
    module, name = METHODS[problems[0].settings.method].home.split(":")
    kind: type[Method] = getattr(import_module(f"glen_bids.inference.{module}"), name)
    with problems[0].workers.limits():
        methods = [kind(problem) for problem in problems]
        correct = joint_correction([method.null for method in methods])
        return [Tested(method, method.find(correct), correct) for method in methods]
