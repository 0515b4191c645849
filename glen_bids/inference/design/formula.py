"""Turn a model formula into columns of numbers, without running any of it as code."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from glen_bids.arrays import Array
from glen_bids.errors import InputError, listing
from glen_bids.inference.design.variables import as_levels, as_numbers, cells, find_column, typed

Term = tuple[str, ...]
"""The factors that are multiplied together. The intercept has none."""

MAX_FACTORS = 200
MAX_INTERACTIONS = 12
MAX_SPLINE_COLUMNS = 20

_SPLINES = {"bs": 3, "spline": 4}
"""The names of a cubic B-spline, and how many columns each has unless told."""
_TRANSFORMS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "center": lambda values: values,
    "log": np.log,
    "rank": lambda values: values.rank(),
    "scale": lambda values: values / values.std(),
    "sqrt": np.sqrt,
}


@dataclass(frozen=True)
class Variable:
    """The values of one factor: numbers, or a categorical series.

    ``spline`` is the number of spline columns that stand for the numbers, or 0 for a slope.
    """

    column: str
    values: pd.Series
    spline: int = 0

    @property
    def categorical(self) -> bool:
        """Whether the values are levels rather than numbers."""
        return isinstance(self.values.dtype, pd.CategoricalDtype)


def parse(formula: str) -> list[Term]:
    """List the terms of a formula in the order written. The intercept is implied."""
    text = formula.strip().removeprefix("~").strip()
    if text.lower() in ("1", "intercept"):
        return [()]
    if text.count("+") > MAX_FACTORS or text.count("*") > MAX_INTERACTIONS:
        raise InputError(
            f"A model may have {MAX_FACTORS} terms and {MAX_INTERACTIONS} '*' signs at most."
        )
    # Operators that drop, nest or multiply out terms are kept from the parser.
    if re.search(r"[~|/^%{}.-]|\*\*", re.sub(r"`[^`]*`|\w+\([^()]*\)|\w\.\w", "", text)):
        raise InputError(
            f"The model {formula!r} may join columns with +, : and * only. Write just the right "
            "side, such as 'group + age', and put `backticks` around an unusual column name."
        )
    try:
        parsed = DefaultFormulaParser(include_intercept=False).get_terms(text).root
    except (FormulaicError, SyntaxError, AttributeError, RecursionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"The model {formula!r} cannot be read: {cause} "
            "Put `backticks` around a column name that has spaces."
        ) from None
    terms = [tuple(f.expr for f in term.factors if f.expr != "1") for term in parsed]
    if not terms or re.search(r"(^|\+)\s*0\s*($|\+)", text):
        raise InputError(f"The model {formula!r} needs a term, and keeps its intercept.")
    return [term for term in terms if term] or [()]


def column_of(factor: str, table: pd.DataFrame) -> str:
    """Return the column that a factor is made from."""
    return find_column(factor if is_plain(factor, table) else _read_call(factor)[1], table)


def is_plain(factor: str, table: pd.DataFrame) -> bool:
    """Whether a factor names a column, and applies no function to it."""
    return factor in table.columns or "(" not in factor


def evaluate(factor: str, table: pd.DataFrame) -> Variable:
    """Look up a column, or apply one of the listed functions to it."""
    column = column_of(factor, table)
    if is_plain(factor, table):
        return Variable(column, typed(table[column]))
    function, _, number = _read_call(factor)
    if function == "C":
        return Variable(column, as_levels(table[column]))
    values = as_numbers(table[column], factor)
    if function in _SPLINES:
        return Variable(column, values, number)
    with np.errstate(all="ignore"):
        changed = values**number if function == "I" else _TRANSFORMS[function](values)
    if (lost := values.notna() & ~np.isfinite(changed)).any():
        raise InputError(f"{factor} is not defined for {cells(values[lost])}.")
    return Variable(column, changed)


def encode(variable: Variable) -> tuple[Array, list[str]]:
    """Return a variable's centred (rows, k) columns, and the ending of each one's name.

    Levels are coded to sum to zero, so a main effect beside an interaction is the average effect,
    and each level's coefficient is that level minus the first.
    """
    if variable.categorical:
        levels = variable.values.cat.categories
        contrasts = (np.eye(len(levels)) - 1 / len(levels))[:, 1:]
        return contrasts[variable.values.cat.codes], [f"[{level}]" for level in levels[1:]]
    if variable.spline:
        basis = _spline_basis(variable)
        return basis - basis.mean(axis=0), [f"[{k + 1}]" for k in range(variable.spline)]
    numbers = variable.values.to_numpy(float)
    return (numbers - numbers.mean())[:, None], [""]


def _spline_basis(variable: Variable) -> Array:
    """Return cubic B-splines with knots at quantiles, less the first, as R's and patsy's bs do."""
    from scipy.interpolate import BSpline

    numbers = variable.values.to_numpy(float)
    knots = np.quantile(numbers, np.linspace(0, 1, variable.spline - 1))
    if (np.diff(knots) <= 0).any() or len(np.unique(numbers)) <= variable.spline:
        raise InputError(
            f"{variable.column!r} has too few different values for a spline of {variable.spline} "
            f"columns. Ask for fewer, or use C({variable.column})."
        )
    return np.asarray(BSpline.design_matrix(numbers, np.pad(knots, 3, "edge"), 3).toarray()[:, 1:])


def _read_call(factor: str) -> tuple[str, str, int]:
    """Split a call into its function, its column, and its power or number of spline columns."""
    try:
        call = ast.parse(re.sub(r"`([^`]*)`", lambda name: repr(name[1]), factor), mode="eval").body
    except SyntaxError:
        call = ast.Constant(None)
    match call:
        case ast.Call(ast.Name("I"), [ast.BinOp(inner, ast.Pow(), ast.Constant(int(number)))], []):
            function = "I" if number in (2, 3) else ""
        case ast.Call(ast.Name(function), [inner], []):
            number = _SPLINES.get(function, 1)
            function = function if function in ("C", *_TRANSFORMS, *_SPLINES) else ""
        case ast.Call(ast.Name(function), [inner, ast.Constant(int(number))], []) | ast.Call(
            ast.Name(function), [inner], [ast.keyword("df", ast.Constant(int(number)))]
        ) if function in _SPLINES and 3 <= number <= MAX_SPLINE_COLUMNS:
            pass
        case _:
            function, inner, number = "", call, 1
    match inner:
        case ast.Name(name) | ast.Constant(str(name)) if function:
            return function, name, number
    allowed = listing(f"{name}(x)" for name in ("C", *_TRANSFORMS))
    raise InputError(
        f"A model cannot hold {factor!r}. It may name columns, and apply {allowed}, I(x**2), "
        f"I(x**3) or spline(x, k) with k from 3 to {MAX_SPLINE_COLUMNS} to one."
    )
