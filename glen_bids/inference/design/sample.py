"""Decide, from a table and the options, which rows are analysed and what each variable holds."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.columns import FRAMES, MOTION, TASK, column_for
from glen_bids.errors import InputError, listing
from glen_bids.inference.design import conditions, formula
from glen_bids.inference.design.formula import Term, Variable
from glen_bids.inference.design.terms import block_factor, choose_terms, with_people
from glen_bids.inference.design.variables import (
    as_levels,
    level_key,
    may_be_codes,
    numbers_in,
    refuse_codes,
    without_codes,
)
from glen_bids.options.inference import ModelOptions

MAX_COLUMNS = 1000
MIN_DEGREES_OF_FREEDOM = 3


@dataclass(frozen=True)
class Sample:
    """The rows and variables of one model: all that a design is built from.

    Attributes
    ----------
    terms, term
        The model's terms, and the one of them that is tested.
    variables, people
        Each factor's values, and each row's person, on the analysed rows.
    rows, excluded
        The positions of the analysed rows in the input, and why each other row was left out.
    blocks
        The factor within whose levels people are compared.
    frames
        The frames kept in each analysed row, if they may join the model.
    as_factors
        The covariates whose numbers were read as codes.
    """

    terms: list[Term]
    term: Term
    variables: dict[str, Variable]
    people: pd.Series
    rows: Array
    excluded: dict[int, str]
    blocks: str | None
    equal_variance: bool
    frames: pd.Series | None
    as_factors: tuple[str, ...]

    def without(self, reasons: dict[int, str]) -> Sample:
        """Leave out further rows, given by their positions in the input."""
        excluded = reasons | self.excluded
        kept = ~np.isin(self.rows, list(excluded))
        variables = {
            factor: replace(each, values=each.values[kept])
            for factor, each in self.variables.items()
        }
        return replace(
            self,
            variables=variables,
            people=self.people[kept],
            rows=self.rows[kept],
            excluded=dict(sorted(excluded.items())),
            frames=None if self.frames is None else self.frames[kept],
        )

    def unpaired(self) -> dict[int, str]:
        """List the people's only scans, where the term is tested within people."""
        person = pd.factorize(self.people)[0]
        values = (self.variables[factor].values for factor in self.term)
        if not any((each.groupby(person).nunique() > 1).any() for each in values):
            return {}
        reason = f"only one scan, and {':'.join(self.term)} is tested within people"
        return dict.fromkeys(self.rows[np.bincount(person)[person] == 1].tolist(), reason)


def choose_samples(
    participants: pd.DataFrame, options: ModelOptions, unusable: dict[int, str]
) -> list[Sample]:
    """Return a sample for each tested term, all on the same rows."""
    table, people = with_people(participants, options.subject)
    table = without_codes(table, options.missing_values)
    models = choose_terms(table, options, people.name)
    unchosen, compared_by_size = _unchosen(table, options.where)
    # Only chosen rows are read, so a condition can leave out a cell that would be refused.
    chosen = np.setdiff1d(np.arange(len(table)), list(unchosen))
    table, people = table.iloc[chosen], people.iloc[chosen]
    factors = dict.fromkeys(factor for terms, _ in models for term in terms for factor in term)
    if "none" not in map(str.casefold, options.missing_values):
        for factor in (*factors, *compared_by_size):
            values = table[formula.column_of(factor, table)]
            refuse_codes(values, levels=factor.startswith("C(") or values.dtype == "category")
    variables = {factor: formula.evaluate(factor, table) for factor in factors}

    excluded = unusable | unchosen
    for variable in variables.values():
        for row in chosen[variable.values.isna()].tolist():
            excluded.setdefault(row, f"no value for {variable.column}")
    reference = options.reference
    if options.compare:
        factor = _compared_factor([term for _, term in models], variables, options)
        groups, reference = as_levels(variables[factor].values), options.compare[1]
        variables[factor] = replace(variables[factor], values=groups)
        wanted = list(map(level_key, options.compare))
        for row, level in zip(chosen.tolist(), groups, strict=True):
            if level_key(level) not in wanted:
                excluded.setdefault(row, f"{variables[factor].column} {level} is not compared")

    samples = []
    for terms, tested in models:
        own = {factor: variables[factor] for term in terms for factor in term}
        used = {variable.column for variable in own.values()}
        frames = FRAMES in table and FRAMES not in used and not options.no_frames_covariate
        sample = Sample(
            terms=terms,
            term=tested,
            variables=own,
            people=people,
            rows=chosen,
            excluded=unchosen,
            blocks=block_factor(table, options.blocks) if options.blocks else None,
            equal_variance=options.variance == "equal",
            frames=numbers_in(table[FRAMES]) if frames else None,
            as_factors=(),
        )
        samples.append(sample.without(excluded))
    unpaired = {row: why for sample in samples for row, why in sample.unpaired().items()}
    samples = [checked(_with_factors(sample.without(unpaired), table)) for sample in samples]
    for sample in samples:
        _refuse_pooled_tasks(sample, table)
    return samples if reference is None else _with_reference(samples, str(reference))


def checked(sample: Sample) -> Sample:
    """Drop the levels that no row has, and refuse a sample that is too small to test."""
    if (count := sample.people.nunique()) <= MIN_DEGREES_OF_FREEDOM:
        reasons = listing(sorted(set(sample.excluded.values())))
        left_out = f" Left out: {reasons}." if reasons else ""
        raise InputError(f"Only {count} people can be analysed, which is too few.{left_out}")
    variables = {factor: _with_used_levels(each) for factor, each in sample.variables.items()}
    for factor in sample.term:
        _refuse_lone_level(variables[factor].values, sample.people, factor)
    return replace(sample, variables=variables)


def with_first(variable: Variable, *first: str) -> Variable:
    """Put some levels of a variable before the others."""
    others = [level for level in variable.values.cat.categories if level not in first]
    return replace(variable, values=variable.values.cat.reorder_categories([*first, *others]))


def _unchosen(table: pd.DataFrame, where: tuple[str, ...]) -> tuple[dict[int, str], list[str]]:
    """List the rows that fail a condition, and the columns that are compared by size."""
    reasons: dict[int, str] = {}
    ordered = []
    for condition in where:
        truth, used = conditions.meets(condition, table)
        ordered += used
        for row in np.flatnonzero(~truth.to_numpy(bool, na_value=False)).tolist():
            why = "no value to decide" if pd.isna(truth.iloc[row]) else "does not meet"
            reasons.setdefault(row, f"{why} {condition}")
    if where and len(reasons) == len(table):
        raise InputError(f"No row meets {' and '.join(where)}.")
    return reasons, ordered


def _compared_factor(
    tested: list[Term], variables: dict[str, Variable], options: ModelOptions
) -> str:
    """Find the tested factor that has both levels to compare."""
    wanted = [level_key(level) for level in options.compare or ()]
    if wanted[0] == wanted[1]:
        raise InputError(f"compare needs two different levels; got {options.compare}.")
    if options.reference is not None and level_key(options.reference) != wanted[1]:
        raise InputError("compare takes its second level as the reference. Leave out reference.")
    held = []
    for factor in dict.fromkeys(factor for term in tested for factor in term):
        levels = as_levels(variables[factor].values).cat.categories
        if set(wanted) <= set(map(level_key, levels)):
            return factor
        held.append(f"{factor} has {listing(levels)}")
    raise InputError(
        f"compare needs two levels of the tested term; got {listing(options.compare or ())}. "
        f"{'; '.join(held) or 'A one-sample test has none'}. Name the factor with --test."
    )


def _with_factors(sample: Sample, table: pd.DataFrame) -> Sample:
    """Read as levels a tested number with two values, and covariates that may be codes.

    A slope over codes leaves most of the differences between sites in the data, whereas a factor
    for a true amount costs only some degrees of freedom.
    """
    variables, as_factors = dict(sample.variables), []
    sources = [variable.column for variable in variables.values()]
    for factor, variable in sample.variables.items():
        if variable.categorical or variable.spline:
            continue
        if factor in sample.term:
            if variable.values.nunique() != 2:
                continue
        elif formula.is_plain(factor, table) and sources.count(variable.column) == 1:
            if not may_be_codes(variable.values):
                continue
            as_factors.append(factor)
        else:
            continue
        variables[factor] = replace(variable, values=as_levels(variable.values))
    return replace(sample, variables=variables, as_factors=tuple(as_factors))


def _with_used_levels(variable: Variable) -> Variable:
    if not variable.categorical:
        return variable
    values = variable.values.cat.remove_unused_categories()
    if len(values.cat.categories) > min(MAX_COLUMNS, 0.9 * len(values)):
        raise InputError(
            f"{variable.column!r} has {len(values.cat.categories)} levels in {len(values)} rows "
            f"({listing(values.cat.categories, 3)}). Give it as numbers, or leave it out."
        )
    return replace(variable, values=values)


def _refuse_lone_level(groups: pd.Series, people: pd.Series, factor: str) -> None:
    """Refuse a group of one: its spread is unknown, and it is most often a typing mistake."""
    if groups.dtype == "category":
        counts = people.groupby(groups).transform("nunique")
        if len(lone := groups[counts == 1]):
            raise InputError(
                f"Only one person has the {factor} {lone.iloc[0]!r} (row {lone.index[0]}), and a "
                "tested group needs two. Correct it, or write n/a to leave that person out."
            )


def _refuse_pooled_tasks(sample: Sample, table: pd.DataFrame) -> None:
    """Refuse to average a person's scans of different tasks, unless the model tells them apart."""
    if (column := column_for(TASK, table.columns)) is None:
        return
    if numbers_in(table[column]).notna().any():  # A score in a task, not the name of one.
        return
    tasks = as_levels(table[column].loc[sample.people.index])
    cells = [each.values for each in sample.variables.values() if each.column != MOTION]
    if (tasks.groupby([sample.people, *cells]).nunique() > 1).any():
        names = tasks.cat.categories
        raise InputError(
            f"Scans of different tasks ({listing(names)}) would be averaged as repeats. Choose one "
            f"with --where \"{column} == '{names[0]}'\", or add {column} to the model."
        )


def _with_reference(samples: list[Sample], reference: str) -> list[Sample]:
    """Put the reference level first, in each tested factor that has it."""
    changed = []
    seen: list[str] = []
    for sample in samples:
        variables = dict(sample.variables)
        for factor in sample.term:
            if variables[factor].categorical:
                levels = {level_key(each): each for each in variables[factor].values.cat.categories}
                seen += levels.values()
                if level_key(reference) in levels:
                    variables[factor] = with_first(variables[factor], levels[level_key(reference)])
                    break
        changed.append(replace(sample, variables=variables))
    if level_key(reference) not in map(level_key, seen):
        allowed = f"one of {listing(seen)}" if seen else "left out where no groups are tested"
        raise InputError(f"reference must be {allowed}; got {reference!r}.")
    return changed
