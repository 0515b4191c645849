"""Decide, from a table and a formula, who is compared and how the null is drawn."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from glen_bids.arrays import Array
from glen_bids.columns import FRAMES, MOTION, natural
from glen_bids.errors import InputError, listing
from glen_bids.inference.design import formula
from glen_bids.inference.design.bases import person_contrasts, person_means, span, varies_within
from glen_bids.inference.design.formula import Term, Variable
from glen_bids.inference.design.sample import (
    MAX_COLUMNS,
    MIN_DEGREES_OF_FREEDOM,
    Sample,
    checked,
    choose_samples,
    with_first,
)
from glen_bids.options.inference import ModelOptions

Frames = Literal["added", "incomplete", "redundant", "too few", "in step"]

_NEGLIGIBLE = 1e-7
"""What is left of a column of length 1 when others determine it, up to rounding."""


@dataclass(frozen=True)
class Design:
    """A linear model, reduced to observations that are independent between people.

    Attributes
    ----------
    term, levels, covariates
        The tested term, its levels with the reference first if it is a factor, and the other terms.
    table
        The variables of the rows that are analysed; ``rows`` gives their positions in the input.
    excluded
        Why each other row was left out, by position.
    columns
        The design matrix on the analysed rows.
    reducer
        Turns input rows into observations: a person's mean where the tested term is the same in
        all their rows, and contrasts between their rows where it is not (``within``). Observations
        are in the order of the people's ids, so that the order of the input changes nothing.
    tested, nuisance
        Orthonormal bases of the tested term and of the covariates over the observations,
        orthogonal to each other.
    unit
        The length of the tested column after adjustment: a projection on ``tested`` divided by
        this is a regression coefficient.
    spread
        The standard deviation of a continuous term. None where groups are compared.
    person, block
        Codes for each observation.
    scheme
        How the null is drawn: "permute" people, "flip" their signs, or "both".
    sample
        The rows and variables that the design was built from.
    frames
        What became of the frames kept, where they vary and were not asked for or declined:
        "added" to the covariates, or left out because they are "incomplete", are "redundant"
        beside the other covariates, or would leave "too few" degrees of freedom. Where they
        change "in step" with the tested term, nothing can adjust for them.
    term_columns
        The names of those ``columns`` that belong to the tested term or to a part of it.
    """

    term: str
    levels: tuple[str, ...]
    covariates: tuple[str, ...]
    table: pd.DataFrame
    rows: Array
    excluded: dict[int, str]
    columns: pd.DataFrame
    reducer: sparse.csr_array
    tested: Array
    nuisance: Array
    unit: float
    spread: float | None
    person: Array
    block: Array
    within: bool
    scheme: Literal["permute", "flip", "both"]
    sample: Sample
    frames: Frames | None
    term_columns: tuple[str, ...]

    @property
    def people(self) -> pd.Series:
        """The id of each analysed row's person; its position, in a table without ids."""
        return self.sample.people

    @property
    def blocks(self) -> pd.Series | None:
        """The block of each analysed row, if there are blocks."""
        return self.table[self.sample.blocks] if self.sample.blocks else None

    @property
    def as_factors(self) -> tuple[str, ...]:
        """The covariates whose numbers may be codes, and were fitted as levels."""
        return self.sample.as_factors

    @property
    def slopes(self) -> tuple[str, ...]:
        """The factors of the tested term that are numbers, fitted as a straight line."""
        variables = {factor: self.sample.variables[factor] for factor in self.sample.term}
        return tuple(name for name, v in variables.items() if not (v.categorical or v.spline))

    @property
    def rank(self) -> int:
        """The number of tested columns: 1 for a t test."""
        return int(self.tested.shape[1])

    @property
    def df(self) -> int:
        """The residual degrees of freedom."""
        return int(len(self.tested) - self.rank - self.nuisance.shape[1])

    @cached_property
    def n_people(self) -> int:
        """The number of people analysed."""
        return int(self.person.max()) + 1

    def adjust(self, values: Array) -> Array:
        """Remove from observations what the covariates explain."""
        return np.asarray(values - self.nuisance @ (self.nuisance.T @ values))


def build_design(
    participants: pd.DataFrame, options: ModelOptions, unusable: dict[int, str] | None = None
) -> Design:
    """Build the design of one tested term, for a table that has one row for each matrix.

    ``unusable`` gives reasons for leaving rows out, besides missing covariates.
    """
    first, *others = build_designs(participants, options, unusable)
    if others:
        raise InputError(f"One term can be tested here; got {listing(options.test)}.")
    return first


def build_designs(
    participants: pd.DataFrame, options: ModelOptions, unusable: dict[int, str] | None = None
) -> list[Design]:
    """Build a design for each tested term, all with the same rows, observations and scheme.

    A tested term that the model lacks is added to it alone, so that phenotypes are not adjusted
    for one another. A row that lacks any of them is left out of all.
    """
    designs = [_design(sample) for sample in choose_samples(participants, options, unusable or {})]
    if len({design.within for design in designs}) > 1:
        inside = listing(design.term for design in designs if design.within)
        raise InputError(
            f"{inside} changes within people and the other tested terms do not, so they cannot "
            "share permutations. Test them in two analyses."
        )
    if len({design.scheme for design in designs}) > 1:  # Flipping signs is valid for every term.
        return [replace(design, scheme="flip") for design in designs]
    return designs


def pairwise(design: Design) -> list[Design]:
    """Split the F test of a factor into a t test for each pair of levels; empty for other tests.

    Each keeps all the observations, with the factor's other contrasts among the covariates. Its
    ``levels`` are (reference, other), which are also the first two categories in its ``table``.
    """
    sample = design.sample
    designs = []
    for pair in combinations(design.levels if len(design.levels) > 2 else (), 2):
        variables = sample.variables | {
            design.term: with_first(sample.variables[design.term], *pair)
        }
        paired = _design(replace(sample, variables=variables), first_pair=True)
        designs.append(replace(paired, scheme=design.scheme))
    return designs


def rebuild(
    design: Design, leave_out: dict[int, str] | None = None, covariates: bool = True
) -> Design:
    """Build the design again without some input rows, or without its covariates and blocks.

    A covariate that no longer varies is dropped, as the site is when one of two is left out. The
    parts of a tested interaction are no covariates.
    """
    sample = design.sample.without(leave_out or {})
    sample = checked(sample.without(sample.unpaired()))
    needed = {
        factor
        for factor, variable in sample.variables.items()
        if factor in sample.term or (covariates and variable.values.nunique() > 1)
    }
    sample = replace(
        sample,
        terms=[term for term in sample.terms if needed.issuperset(term)],
        variables={name: each for name, each in sample.variables.items() if name in needed},
        blocks=sample.blocks if sample.blocks in needed else None,
        frames=sample.frames if covariates else None,
        as_factors=tuple(name for name in sample.as_factors if name in needed),
    )
    rebuilt = _design(sample, first_pair=len(design.levels) == 2)
    if len(design.levels) == 2 and rebuilt.levels != design.levels:
        raise InputError(f"These rows do not have both of {listing(design.levels)}.")
    return rebuilt


def _design(sample: Sample, first_pair: bool = False) -> Design:
    """Reduce a sample to bases. With ``first_pair``, test only a factor's first two levels."""
    terms, tested, variables = sample.terms, sample.term, dict(sample.variables)
    if MOTION in variables and MOTION not in tested and variables[MOTION].values.nunique() == 1:
        terms = [term for term in terms if MOTION not in term]
    columns = {term: _columns(term, variables, len(sample.rows)) for term in [(), *terms]}
    ids = pd.Index(sorted(sample.people.unique(), key=natural))
    person = ids.get_indexer(sample.people)
    within = bool(varies_within(person, columns[tested].to_numpy()).any())
    reducer, owner = person_contrasts(person) if within else person_means(person)

    interest = columns[tested].iloc[:, :1] if first_pair else columns[tested]
    others = pd.concat(columns.values(), axis=1).drop(columns=interest.columns)
    basis, nuisance, unit = _bases(interest, others, reducer, sample)
    frames = _judge_frames(sample, reducer, basis, nuisance)
    if frames == "added":
        terms, variables[FRAMES] = [*terms, (FRAMES,)], Variable(FRAMES, sample.frames)
        columns[FRAMES,] = _columns((FRAMES,), variables, len(sample.rows))
        basis, nuisance, unit = _bases(interest, others.join(columns[FRAMES,]), reducer, sample)

    first_rows = np.unique(person, return_index=True)[1]
    block = np.zeros(len(owner), int)
    if sample.blocks and not within:
        block = variables[sample.blocks].values.cat.codes.to_numpy()[first_rows]
    continuous = not all(variables[factor].categorical for factor in tested)
    levels: tuple[str, ...] = ()
    alike = sample.equal_variance
    if len(tested) == 1 and not continuous:
        groups = variables[tested[0]].values.cat
        levels = tuple(groups.categories[: interest.shape[1] + 1])
        if len(groups.categories) == 2 and not within:
            # Two equal groups have the same null under permutation whatever their spreads.
            alike |= not np.bincount(block, 2 * groups.codes.to_numpy()[first_rows] - 1).any()
    placed = sparse.eye_array(len(sample.rows) + len(sample.excluded), format="csr")[sample.rows]
    labels = sample.people.index
    return Design(
        term=":".join(tested) or "Intercept",
        levels=levels,
        covariates=tuple(":".join(term) for term in terms if term != tested),
        table=pd.DataFrame({name: each.values for name, each in variables.items()}, index=labels),
        rows=sample.rows,
        excluded=sample.excluded,
        columns=pd.concat(columns.values(), axis=1).set_axis(labels),
        reducer=sparse.csr_array(reducer @ placed),
        tested=basis,
        nuisance=nuisance,
        unit=unit,
        spread=float(interest.iloc[:, 0].std()) if continuous else None,
        person=owner,
        block=block,
        within=within,
        scheme="permute" if tested and not within and alike else "flip",
        sample=sample,
        frames=frames,
        term_columns=tuple(
            name for term, own in columns.items() if set(term) <= set(tested) for name in own
        ),
    )


def _columns(term: Term, variables: dict[str, Variable], n_rows: int) -> pd.DataFrame:
    """Return a term's (rows, k) columns of the design matrix."""
    for factor in term:
        if (values := variables[factor].values).nunique() < 2:
            raise InputError(
                f"{factor} is {values.iloc[0]} for everyone analysed. Take it out of the model."
            )
    encoded = [formula.encode(variables[factor]) for factor in term]
    if np.prod([len(endings) for _, endings in encoded]) > MAX_COLUMNS:
        raise InputError(f"{':'.join(term)} would need more than {MAX_COLUMNS} columns.")
    matrix = reduce(
        lambda left, right: (left[:, :, None] * right[:, None, :]).reshape(n_rows, -1),
        (columns for columns, _ in encoded),
        np.ones((n_rows, 1)),
    )
    names = [
        ":".join(factor + ending for factor, ending in zip(term, endings, strict=True))
        for endings in product(*(endings for _, endings in encoded))
    ]
    return pd.DataFrame(matrix, columns=[name or "Intercept" for name in names])


def _judge_frames(
    sample: Sample, reducer: sparse.csr_array, basis: Array, nuisance: Array
) -> Frames | None:
    """Decide whether the frames kept can join a design that works without them."""
    if sample.frames is None or sample.frames.nunique() < 2:
        return None
    if not (np.isfinite(sample.frames) & (sample.frames > 0)).all():
        return "incomplete"
    centred = (sample.frames - sample.frames.mean()).to_numpy()
    reduced = reducer @ (centred / np.linalg.norm(centred))
    own = reduced - nuisance @ (nuisance.T @ reduced)
    if np.linalg.norm(own) < _NEGLIGIBLE:
        return "redundant"
    if np.linalg.norm(own - basis @ (basis.T @ own)) < _NEGLIGIBLE:
        return "in step"
    spare = len(own) - basis.shape[1] - nuisance.shape[1] - MIN_DEGREES_OF_FREEDOM
    return "added" if spare > 0 else "too few"


def _bases(
    interest: pd.DataFrame, others: pd.DataFrame, reducer: sparse.csr_array, sample: Sample
) -> tuple[Array, Array, float]:
    """Return the tested basis, the nuisance basis and the first tested column's adjusted length."""
    ordered, rank = pd.concat([others, interest], axis=1), interest.shape[1]
    lengths = np.maximum(np.linalg.norm(ordered, axis=0), np.finfo(float).tiny)
    matrix = ordered.to_numpy() / lengths
    codes = "".join(
        f" {name} was read as codes; center({name}) fits a slope." for name in sample.as_factors
    )
    if len(matrix) - matrix.shape[1] >= MIN_DEGREES_OF_FREEDOM:
        _refuse_collinear(matrix, list(ordered.columns), codes)
    # With repeated scans some covariates vanish (sex, within people); that is no fault.
    reduced = reducer @ matrix
    nuisance = span(reduced[:, :-rank])
    if (df := len(reduced) - nuisance.shape[1] - rank) < MIN_DEGREES_OF_FREEDOM:
        raise InputError(
            f"{len(reduced)} independent observations leave {max(df, 0)} degrees of freedom for "
            f"this model; {MIN_DEGREES_OF_FREEDOM} are needed. Use fewer terms or more people."
            + codes
        )
    basis, triangle = np.linalg.qr(
        reduced[:, -rank:] - nuisance @ (nuisance.T @ reduced[:, -rank:])
    )
    if np.abs(np.diag(triangle)).min() < _NEGLIGIBLE and len(reduced) < len(matrix):
        raise InputError(
            f"Once each person's scans are taken together, the covariates determine "
            f"{':'.join(sample.term)}. Take out the covariate that changes in step with it." + codes
        )
    return basis * np.sign(np.diag(triangle)), nuisance, float(abs(triangle[0, 0]) * lengths[-rank])


def _refuse_collinear(matrix: Array, names: list[str], hint: str) -> None:
    _, sizes, directions = np.linalg.svd(matrix, full_matrices=False)
    if sizes[-1] < _NEGLIGIBLE:
        involved = [name for name, w in zip(names, directions[-1], strict=True) if abs(w) > 1e-4]
        raise InputError(
            f"The design is collinear: {listing(involved)} determine one another. "
            f"Take one of them out of the model.{hint}"
        )
