"""Decide, from a table and a formula, who is compared and how the null is drawn."""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from glen_bids.arrays import Array
from glen_bids.errors import InputError, listing
from glen_bids.inference.design import formula
from glen_bids.inference.design.bases import person_contrasts, person_means, span, varies_within
from glen_bids.inference.design.formula import Term
from glen_bids.inference.design.terms import MOTION, block_factor, choose_terms, with_people
from glen_bids.options.inference import ModelOptions

MAX_COLUMNS = 1000
MIN_DEGREES_OF_FREEDOM = 3


@dataclass(frozen=True)
class Design:
    """A linear model, reduced to observations that are independent between people.

    Attributes
    ----------
    table
        The variables of the rows that are analysed; ``rows`` gives their positions in the input.
    excluded
        Why each other row was left out, by position.
    columns
        The design matrix on the analysed rows.
    reducer
        Turns input rows into observations: a person's mean where the tested term is the same in
        all their rows, and contrasts between their rows where it is not (``within``).
    tested, nuisance
        Orthonormal bases over the observations, orthogonal to each other.
    unit
        The length of the tested column after adjustment: a projection on ``tested`` divided by
        this is a regression coefficient.
    spread
        The standard deviation of a continuous term. None where groups are compared.
    person, block
        Codes for each observation.
    scheme
        How the null is drawn: "permute" people, "flip" their signs, or "both".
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
    """Build the design for a table that has one row for each matrix.

    ``unusable`` gives reasons for leaving rows out, besides missing covariates.
    """
    table, people = with_people(participants, options.subject)
    terms, tested = choose_terms(table, options, people.name)
    variables = {factor: formula.evaluate(factor, table) for term in terms for factor in term}
    excluded = dict(unusable or {})
    for variable in variables.values():
        for row in np.flatnonzero(variable.values.isna()):
            excluded.setdefault(int(row), f"no value for {variable.column}")
    rows = _analysed_rows(people, variables, tested, excluded)
    values = {name: _on_rows(variable, rows) for name, variable in variables.items()}
    for factor in tested:
        if values[factor].nunique() == 2:
            values[factor] = values[factor].convert_dtypes().astype("category")
        _refuse_lone_level(values[factor], people.iloc[rows], factor)
    if options.reference is not None:
        _put_reference_first(values, tested, str(options.reference))
    if MOTION in values and tested != (MOTION,) and values[MOTION].nunique() == 1:
        terms = [term for term in terms if MOTION not in term]

    columns = {term: _columns(term, values, len(rows)) for term in [(), *terms]}
    person = pd.factorize(people.iloc[rows])[0]
    within = varies_within(person, columns[tested].to_numpy()).any()
    reducer, owner = person_contrasts(person) if within else person_means(person)
    basis, nuisance, unit = _bases(columns, tested, reducer, repeated=len(owner) < len(rows))

    block = np.zeros(len(owner), int)
    if options.blocks and not within:
        codes = values[block_factor(table, options.blocks)].cat.codes.to_numpy()
        block = codes[np.unique(person, return_index=True)[1]]
    groups = values[tested[0]] if len(tested) == 1 else pd.Series(dtype=float)
    levels = tuple(map(str, groups.cat.categories)) if groups.dtype == "category" else ()
    # Two equal groups have the same null under permutation whatever their spreads.
    balanced = len(levels) == 2 and not within and _balanced(groups, person, block)
    continuous = any(values[factor].dtype != "category" for factor in tested)
    alike = balanced or options.variance == "equal"
    placed = sparse.eye_array(len(table), format="csr")[rows]
    return Design(
        term=":".join(tested) or "Intercept",
        levels=levels,
        covariates=tuple(":".join(term) for term in terms if term != tested),
        table=pd.DataFrame(values, index=table.index[rows]),
        rows=rows,
        excluded=dict(sorted(excluded.items())),
        columns=pd.concat(columns.values(), axis=1).set_axis(table.index[rows]),
        reducer=sparse.csr_array(reducer @ placed),
        tested=basis,
        nuisance=nuisance,
        unit=unit,
        spread=float(columns[tested].iloc[:, 0].std()) if continuous else None,
        person=owner,
        block=block,
        within=bool(within),
        scheme="permute" if tested and not within and alike else "flip",
    )


def _analysed_rows(
    people: pd.Series,
    variables: dict[str, formula.Variable],
    tested: Term,
    excluded: dict[int, str],
) -> Array:
    """List the rows to analyse, adding to ``excluded`` those that a paired test cannot use."""
    rows = np.setdiff1d(np.arange(len(people)), list(excluded))
    person = pd.factorize(people.iloc[rows])[0]
    if len(rows) and any(
        (variables[factor].values.iloc[rows].groupby(person).nunique() > 1).any()
        for factor in tested
    ):
        single = np.bincount(person)[person] == 1
        reason = f"only one scan, and {':'.join(tested)} is tested within people"
        excluded.update(dict.fromkeys(rows[single].tolist(), reason))
        rows = rows[~single]
    if (count := people.iloc[rows].nunique()) <= MIN_DEGREES_OF_FREEDOM:
        reasons = f" Left out: {listing(sorted(set(excluded.values())))}." if excluded else ""
        raise InputError(f"Only {count} people can be analysed, which is too few.{reasons}")
    return rows


def _on_rows(variable: formula.Variable, rows: Array) -> pd.Series:
    values = variable.values.iloc[rows]
    if not variable.categorical:
        return values
    values = values.cat.remove_unused_categories()
    if len(values.cat.categories) > min(MAX_COLUMNS, 0.9 * len(values)):
        raise InputError(
            f"{variable.column!r} has {len(values.cat.categories)} levels in {len(values)} rows "
            f"({listing(values.cat.categories, 3)}). Give it as numbers, or leave it out."
        )
    return values


def _refuse_lone_level(groups: pd.Series, people: pd.Series, factor: str) -> None:
    """Refuse a group of one: its spread is unknown, and it is most often a typing mistake."""
    if groups.dtype == "category":
        counts = people.groupby(groups).transform("nunique")
        if len(lone := groups[counts == 1]):
            raise InputError(
                f"Only one person has the {factor} {lone.iloc[0]!r} (row {lone.index[0]}), and a "
                "tested group needs two. Correct it, or write n/a to leave that person out."
            )


def _put_reference_first(values: dict[str, pd.Series], tested: Term, reference: str) -> None:
    seen = []
    for factor in tested:
        if (groups := values[factor]).dtype != "category":
            continue
        levels = list(groups.cat.categories)
        names = [f"{level:g}" if isinstance(level, float) else str(level) for level in levels]
        seen += names
        for level, name in zip(levels, names, strict=True):
            if reference.casefold() in (name.casefold(), str(level).casefold()):
                order = [level, *(other for other in levels if other != level)]
                values[factor] = groups.cat.reorder_categories(order)
                return
    allowed = f"one of {listing(seen)}" if seen else "left out where no groups are tested"
    raise InputError(f"reference must be {allowed}; got {reference!r}.")


def _columns(term: Term, values: dict[str, pd.Series], n_rows: int) -> pd.DataFrame:
    for factor in term:
        if values[factor].nunique() < 2:
            raise InputError(
                f"{factor} is {values[factor].iloc[0]} for everyone analysed. "
                "Take it out of the model."
            )
    encoded = [formula.encode(values[factor]) for factor in term]
    if np.prod([len(levels) for _, levels in encoded]) > MAX_COLUMNS:
        raise InputError(f"{':'.join(term)} would need more than {MAX_COLUMNS} columns.")
    matrix = reduce(
        lambda left, right: (left[:, :, None] * right[:, None, :]).reshape(n_rows, -1),
        (columns for columns, _ in encoded),
        np.ones((n_rows, 1)),
    )
    names = [
        ":".join(factor + level for factor, level in zip(term, levels, strict=True))
        for levels in product(*(levels for _, levels in encoded))
    ]
    return pd.DataFrame(matrix, columns=[name or "Intercept" for name in names])


def _balanced(groups: pd.Series, person: Array, block: Array) -> bool:
    """Whether every block has as many people of one group as of the other."""
    signs = 2 * groups.cat.codes.to_numpy()[np.unique(person, return_index=True)[1]] - 1
    return not np.bincount(block, signs).any()


def _bases(
    columns: dict[Term, pd.DataFrame], tested: Term, reducer: sparse.csr_array, repeated: bool
) -> tuple[Array, Array, float]:
    """Return the tested basis, the nuisance basis and the tested column's adjusted length."""
    ordered = pd.concat(
        [*(part for term, part in columns.items() if term != tested), columns[tested]], axis=1
    )
    rank = columns[tested].shape[1]
    lengths = np.maximum(np.linalg.norm(ordered, axis=0), np.finfo(float).tiny)
    matrix = ordered.to_numpy() / lengths
    if len(matrix) - matrix.shape[1] >= MIN_DEGREES_OF_FREEDOM:
        _refuse_collinear(matrix, list(ordered.columns))
    # With repeated scans some covariates vanish (sex, within people); that is no fault.
    reduced = reducer @ matrix
    nuisance = span(reduced[:, :-rank])
    if (df := len(reduced) - nuisance.shape[1] - rank) < MIN_DEGREES_OF_FREEDOM:
        raise InputError(
            f"{len(reduced)} independent observations leave {max(df, 0)} degrees of freedom for "
            f"this model; {MIN_DEGREES_OF_FREEDOM} are needed. Use fewer terms or more people."
        )
    basis, triangle = np.linalg.qr(
        reduced[:, -rank:] - nuisance @ (nuisance.T @ reduced[:, -rank:])
    )
    if repeated and np.abs(np.diag(triangle)).min() < 1e-7:
        raise InputError(
            f"Once each person's scans are taken together, the covariates determine "
            f"{':'.join(tested)}. Take out the covariate that changes in step with it."
        )
    return basis * np.sign(np.diag(triangle)), nuisance, float(abs(triangle[0, 0]) * lengths[-rank])


def _refuse_collinear(matrix: Array, names: list[str]) -> None:
    _, sizes, directions = np.linalg.svd(matrix, full_matrices=False)
    if sizes[-1] < 1e-7:
        involved = [name for name, w in zip(names, directions[-1], strict=True) if abs(w) > 1e-4]
        raise InputError(
            f"The design is collinear: {listing(involved)} determine one another. "
            "Take one of them out of the model."
        )
