"""Choose rows by a condition such as ``age > 8 and site != 'KKI'``, without running it as code."""

import ast
import operator
import re
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import pandas as pd

from glen_bids.errors import InputError, listing
from glen_bids.inference.design.variables import as_levels, as_numbers, find_column, level_key

MAX_LENGTH = 20_000

_ORDERS = {ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge}
_EQUALITIES = {ast.Eq: operator.eq, ast.NotEq: operator.ne}


def meets(condition: str, table: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """Return whether each row meets a condition, and the columns that it compares by size.

    The answer is NA for a row where it turns on a missing value.
    """
    if len(condition) > MAX_LENGTH:
        raise InputError(f"where may have {MAX_LENGTH} characters at most.")
    reader = _Reader(condition, table)
    source = re.sub(r"`([^`]*)`", reader.stand_in, condition).strip()
    try:
        return reader.truth(ast.parse(source, mode="eval").body), reader.ordered
    except SyntaxError, RecursionError, MemoryError:
        raise reader.refusal() from None


@dataclass
class _Reader:
    """Walks a condition's syntax tree, and knows only comparisons and logic."""

    condition: str
    table: pd.DataFrame
    quoted: dict[str, str] = field(default_factory=dict)
    ordered: list[str] = field(default_factory=list)

    def stand_in(self, name: re.Match[str]) -> str:
        """Replace a column name in backticks by one that Python's parser accepts."""
        self.quoted[key := f"_quoted_{len(self.quoted)}"] = name[1]
        return key

    def refusal(self) -> InputError:
        return InputError(
            f"where cannot read {self.condition!r}. It compares columns with ==, !=, <, <=, >, >=, "
            "in and not in, and joins comparisons with and, or and not, as in "
            "\"age >= 8 and site in ['NYU', 'KKI']\". Put `backticks` around an unusual name."
        )

    def truth(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(joint, parts):
                join = operator.and_ if isinstance(joint, ast.And) else operator.or_
                return reduce(join, map(self.truth, parts))
            case ast.BinOp(left, ast.BitAnd(), right):
                return self.truth(left) & self.truth(right)
            case ast.BinOp(left, ast.BitOr(), right):
                return self.truth(left) | self.truth(right)
            case ast.UnaryOp(ast.Not() | ast.Invert(), inner):
                return ~self.truth(inner)
            case ast.Compare(first, signs, others):
                steps = map(self.compare, [first, *others[:-1]], signs, others, strict=True)
                return reduce(operator.and_, steps)
        raise self.refusal()

    def compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> pd.Series:
        match left, sign, right:
            case ast.Name(), ast.In() | ast.NotIn(), ast.List(v) | ast.Tuple(v) | ast.Set(v):
                found = self.among(left, v)
                return found if isinstance(sign, ast.In) else ~found
            case ast.Name(), ast.Eq() | ast.NotEq(), ast.Name():
                first, second = (self.keys(side).astype("string") for side in (left, right))
                return _EQUALITIES[type(sign)](first, second).astype("boolean")
            case (ast.Name() as name, ast.Eq() | ast.NotEq(), value) | (
                value,
                ast.Eq() | ast.NotEq(),
                ast.Name() as name,
            ):
                found = self.among(name, [value])
                return found if isinstance(sign, ast.Eq) else ~found
        if type(sign) not in _ORDERS or ast.Name not in (type(left), type(right)):
            raise self.refusal()
        return _ORDERS[type(sign)](self.amount(left), self.amount(right))

    def column(self, node: ast.Name) -> pd.Series:
        try:
            return self.table[find_column(self.quoted.get(node.id, node.id), self.table)]
        except InputError as error:
            raise InputError(f"{error} In where, a level needs 'quotes'.") from None

    def keys(self, node: ast.Name) -> pd.Series:
        return as_levels(self.column(node)).astype(object).map(level_key, na_action="ignore")

    def among(self, node: ast.Name, items: list[ast.expr]) -> pd.Series:
        keys, wanted = self.keys(node), [self.constant(item) for item in items]
        held = set(keys.dropna())
        words = pd.to_numeric(keys.dropna(), errors="coerce").isna().all()
        # A mistyped level would choose no row, or with != every row.
        for each in wanted:
            if level_key(each) not in held and (words or isinstance(each, str)):
                levels = listing(as_levels(self.column(node)).cat.categories, 30)
                raise InputError(f"where names {each!r}, and {keys.name} holds only {levels}.")
        return keys.isin(list(map(level_key, wanted))).astype("boolean").mask(keys.isna())

    def amount(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            values = as_numbers(self.column(node), self.condition)
            self.ordered.append(str(values.name))
            return values.astype("Float64")
        if isinstance(number := self.constant(node), str):
            raise InputError(f"where cannot compare by size with the text {number!r}.")
        return number

    def constant(self, node: ast.expr) -> str | float:
        match node:
            case ast.Constant(str() | int() | float() as value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
        raise self.refusal()
