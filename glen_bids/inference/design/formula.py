"""Turn a model formula into columns of numbers, without running any of it as code."""

import ast
import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from glen_bids.arrays import Array
from glen_bids.errors import InputError, listing

Term = tuple[str, ...]
"""The factors that are multiplied together. The intercept has none."""

MAX_FACTORS = 200
MAX_INTERACTIONS = 12

_TRANSFORMS: dict[str, Callable[[pd.Series], pd.Series]] = {
    "center": lambda values: values,
    "log": np.log,
    "rank": lambda values: values.rank(),
    "scale": lambda values: values / values.std(),
    "sqrt": np.sqrt,
}
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Variable:
    """The values of one factor: numbers, or a categorical series."""

    column: str
    values: pd.Series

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


def find_column(name: str, table: pd.DataFrame) -> str:
    """Return the table's spelling of a column name, in any letter case."""
    columns = [str(column) for column in table.columns]
    same = [column for column in columns if column == name] or [
        column for column in columns if column.casefold() == name.casefold()
    ]
    if len(same) == 1:
        return same[0]
    if same:
        raise InputError(f"The participants table has {len(same)} columns named {name!r}.")
    close = difflib.get_close_matches(name, columns, 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(
        f"The participants table has no column {name!r}.{hint} It has: {listing(columns, 30)}."
    )


def evaluate(factor: str, table: pd.DataFrame) -> Variable:
    """Look up a column, or apply one of the listed transforms to it."""
    if factor in table.columns or "(" not in factor:
        column = find_column(factor, table)
        return Variable(column, _typed(table[column]))
    function, name, power = _read_call(factor)
    column = find_column(name, table)
    if function == "C":
        return Variable(column, table[column].astype("category"))
    values = _typed(table[column])
    if isinstance(values.dtype, pd.CategoricalDtype):
        raise InputError(f"{factor} needs numbers, but the column {column!r} holds words.")
    with np.errstate(all="ignore"):
        changed = values**power if function == "I" else _TRANSFORMS[function](values)
    if (lost := values.notna() & ~np.isfinite(changed)).any():
        raise InputError(f"{factor} is not defined for {_cells(values[lost])}.")
    return Variable(column, changed)


def encode(values: pd.Series) -> tuple[Array, list[str]]:
    """Return centred columns for a variable, and the level that each stands for.

    Levels are coded to sum to zero, so a main effect beside an interaction is the average effect,
    and a two-level factor's coefficient is the second level minus the first.
    """
    if not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = values.to_numpy(float)
        return (numbers - numbers.mean())[:, None], [""]
    levels = values.cat.categories
    contrasts = (np.eye(len(levels)) - 1 / len(levels))[:, 1:]
    return contrasts[values.cat.codes], [f"[{level}]" for level in levels[1:]]


def _read_call(factor: str) -> tuple[str, str, int]:
    """Split ``f(column)`` or ``I(column ** k)`` into function, column and power."""
    try:
        call = ast.parse(re.sub(r"`([^`]*)`", lambda name: repr(name[1]), factor), mode="eval").body
    except SyntaxError:
        call = ast.Constant(None)
    power = 1
    match call:
        case ast.Call(ast.Name("I"), [ast.BinOp(inner, ast.Pow(), ast.Constant(2 | 3 as k))], []):
            function, power = "I", 2 + (k == 3)
        case ast.Call(ast.Name(function), [inner], []) if function in ("C", *_TRANSFORMS):
            pass
        case _:
            function, inner = "", call
    match inner:
        case ast.Name(name) | ast.Constant(str(name)) if function:
            return function, name, power
    allowed = listing(f"{name}(x)" for name in ("C", *_TRANSFORMS))
    raise InputError(
        f"A model cannot hold {factor!r}. It may name columns, and apply {allowed}, "
        "I(x**2) or I(x**3) to one."
    )


def _typed(values: pd.Series) -> pd.Series:
    """Read a column as numbers or as levels, refusing one that could be either."""
    if isinstance(values.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(values):
        return values.astype("category")
    if pd.api.types.is_numeric_dtype(values):
        if np.isinf(numbers := values.astype(float)).any():
            raise InputError(f"{_cells(numbers[np.isinf(numbers)])} is not a finite number.")
        return numbers
    text = values.dropna().astype(str).str.strip()
    numeric = text.str.fullmatch(_DECIMAL)
    if numeric.all():
        return text.astype(float).reindex(values.index)
    if numeric.any() or text.str.fullmatch(r"[-+]?\d[\d,./: -]*").all():
        raise InputError(
            f"{_cells(text[~numeric])} is not a number, in a column that looks numeric. Correct "
            f"it, write n/a if it is missing, or use C({values.name}) if the column holds levels."
        )
    # 'Control', 'control ' and 'control.' are one level, under its commonest spelling.
    keys = {level: " ".join(level.casefold().rstrip(".").split()) for level in text.unique()}
    spellings = {keys[level]: level for level in text.value_counts().index[::-1]}
    levels = [spellings[key] for key in sorted(spellings)]
    merged = text.map(keys).map(spellings).reindex(values.index)
    return merged.astype(pd.CategoricalDtype(levels))


def _cells(values: pd.Series) -> str:
    cells = listing((f"{value!r} (row {row})" for row, value in values.items()), 3)
    return f"{cells} of the column {values.name!r}"
