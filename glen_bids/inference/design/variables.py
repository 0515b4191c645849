"""What a column holds: numbers or levels, and which cells are missing.

A column is typed by its values, so text from a file and numbers from Python give one model.
"""

import difflib
import re

import numpy as np
import pandas as pd

from glen_bids import columns
from glen_bids.errors import InputError, listing

_DECIMAL = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}})(?:[ T]\d\d?:.*)?"
)
_DICOM_UNITS = {"Y": 1, "M": 1 / 12, "W": 7 / 365.25, "D": 1 / 365.25}
_USUAL_CODES = [
    *(sign * (10.0**digits - 1) for sign in (-1, 1) for digits in range(2, 8)),
    *(sign * code for sign in (-1, 1) for code in (99.9, 99.99, 999.9, 777, 888, 7777, 8888)),
    *(-9, -77, -88, -98, -998, 997, 998, 9998),
]
_FEW_LEVELS = 12
_MANY_LEVELS = 40
_PLACES = {"site", "scanner", "center", "centre", "batch", "cohort", "hospital", "dataset", "study"}
_AMOUNTS = {"age", "years", "months", "days"}


def find_column(name: str, table: pd.DataFrame) -> str:
    """Return the table's spelling of a column name, in any letter case."""
    names = [str(column) for column in table.columns]
    renamed = (columns.ID, columns.SESSION, columns.MOTION, columns.FRAMES)
    same = (
        [each for each in names if each == name]
        or [each for each in names if each.casefold() == name.casefold()]
        or [each for each in renamed if each in names and columns.column_for(each, [name])]
    )
    if len(same) == 1:
        return same[0]
    if same:
        raise InputError(f"The participants table has {len(same)} columns named {name!r}.")
    close = difflib.get_close_matches(name, names, 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(
        f"The participants table has no column {name!r}.{hint} It has: {listing(names, 30)}."
    )


def typed(values: pd.Series) -> pd.Series:
    """Read a column as numbers or as levels, refusing one that could be either."""
    if isinstance(values.dtype, pd.CategoricalDtype) or pd.api.types.is_bool_dtype(values):
        return as_levels(values)
    numbers = numbers_in(values)
    if np.isinf(numbers).any():
        raise InputError(f"{cells(numbers[np.isinf(numbers)])} is not a finite number.")
    if pd.api.types.is_numeric_dtype(values):
        return numbers
    text = _text(values).dropna()
    words = text[numbers[text.index].isna()]
    if words.empty:
        return numbers
    way_out = f"or use C({values.name}) if the column holds levels"
    if text.str.fullmatch(_DATE).mean() > 0.5:
        raise InputError(
            f"{cells(text, 1)} is a date. Give it as a number, such as years or days, {way_out}."
        )
    if (amounts := _without_unit(text)) is not None:
        return amounts.reindex(values.index)
    with_digits = text.str.contains(r"\d")
    if (
        len(words) < len(text)
        or text.str.fullmatch(r"[-+]?\d[\d,./: -]*").all()
        or (with_digits.all() and text.nunique() > max(_FEW_LEVELS, len(text) / 2))
    ):
        raise InputError(
            f"{cells(words)} is not a number, in a column that looks numeric. Correct it, write "
            f"n/a or give --missing-values if it is missing, {way_out}."
        )
    return as_levels(values)


def as_numbers(values: pd.Series, use: str) -> pd.Series:
    """Read a column that ``use`` needs as numbers, even if it was declared to hold levels."""
    numbers = typed(values.astype(object) if values.dtype == "category" else values)
    if numbers.dtype == "category":
        raise InputError(f"{use} needs numbers, but the column {values.name!r} holds words.")
    return numbers


def as_levels(values: pd.Series) -> pd.Series:
    """Read a column as levels, named by text and sorted unless the column has an order already.

    'Control', 'control ' and 'control.' are one level under its commonest spelling, as are 1 and
    1.0.
    """
    text = _text(values)
    keys = {level: level_key(level) for level in text.dropna().unique()}
    counts = text.value_counts()
    spellings = {keys[each]: each for each in sorted(keys, key=lambda each: (counts[each], each))}
    if values.dtype == "category":
        order = list(dict.fromkeys(level_key(each) for each in values.cat.categories))
    elif all(re.fullmatch(_DECIMAL, key) for key in spellings):
        order, spellings = sorted(spellings, key=float), {key: key for key in spellings}
    else:
        order = sorted(spellings, key=lambda key: (key != "-", key))  # '+' is compared with '-'.
    levels = [spellings[key] for key in order if key in spellings]
    return text.map(keys).map(spellings).astype(pd.CategoricalDtype(levels))


def level_key(level: object) -> str:
    """Reduce a level to what tells it from other levels."""
    text = " ".join(str(level).casefold().rstrip(". ").split())
    return f"{float(text) + 0:.15g}" if re.fullmatch(_DECIMAL, text) else text


def numbers_in(values: pd.Series) -> pd.Series:
    """Return the cells that are numbers, and NaN for the others."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype(float)
    text = _text(values)
    return text.where(text.str.fullmatch(_DECIMAL)).astype(float)


def without_codes(table: pd.DataFrame, codes: tuple[str, ...]) -> pd.DataFrame:
    """Empty the cells that hold a declared code: '-999' anywhere, or 'iq=999' in one column."""
    table = table.copy(deep=False)
    for code in codes:
        name, _, value = code.rpartition("=")
        if code.casefold() == "none":
            continue
        for column in [find_column(name.strip(), table)] if name else table.columns.unique():
            if not columns.column_for(columns.ID, [column]):
                held = table[column].astype(object).map(level_key, na_action="ignore")
                table[column] = table[column].mask(held == level_key(value))
    return table


def refuse_codes(values: pd.Series, levels: bool) -> None:
    """Refuse a usual missing-value code that stands apart from a column's other values.

    Among ``levels``, where size means nothing, only negative codes are refused.
    """
    numbers = numbers_in(values).dropna()
    usual = numbers.isin(_USUAL_CODES)
    suspects, others = numbers[usual], numbers[~usual]
    if others.empty:
        odd = suspects[suspects < 0] if suspects.size < _text(values).count() else suspects[:0]
    else:
        low, high = others.min(), others.max()
        far = np.maximum(low - suspects, suspects - high) > max(high - low, 10)
        negative = (suspects < 0) & (low >= 0)
        odd = suspects[negative if levels else negative | far]
    if len(odd):
        code = level_key(odd.iloc[0])
        raise InputError(
            f"{cells(odd)} looks like a code for a missing value. If it is one, give "
            f"--missing-values {code} ({values.name}={code} for this column alone). If it is a "
            "real value, give --missing-values none."
        )


def may_be_codes(values: pd.Series) -> bool:
    """Whether numbers may name groups, as sites 1, 2 and 3 do, and can be fitted as a factor."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(values.name)).casefold()
    words, known = set(re.findall("[a-z]+", name)), values.dropna()
    distinct = np.unique(known)
    measured = words & _AMOUNTS or values.name in (columns.MOTION, columns.FRAMES)
    if measured or len(distinct) < 3 or (distinct % 1).any():
        return False
    rows_each = len(known) / len(distinct)
    counted = distinct[0] in (0, 1) and len(distinct) > 0.8 * distinct[-1]
    return bool(
        (words & _PLACES and rows_each >= 2)
        or (len(distinct) <= _FEW_LEVELS and rows_each >= 3)
        or (len(distinct) <= _MANY_LEVELS and rows_each >= 5 and counted)
    )


def cells(values: pd.Series, most: int = 3) -> str:
    """Name the first few cells of a column, for a message."""
    shown = {row: level_key(v) if isinstance(v, float) else repr(v) for row, v in values.items()}
    listed = listing((f"{value} (row {row})" for row, value in shown.items()), most)
    return f"{listed} of the column {values.name!r}"


def _text(values: pd.Series) -> pd.Series:
    return columns.plain_cells(values.astype(object).astype("str").str.strip())


def _without_unit(text: pd.Series) -> pd.Series | None:
    """Read DICOM's ages, such as 025Y, in years, and many amounts that share one unit."""
    if text.str.fullmatch(r"\d{3}[YMWD]").all():
        return text.str[:3].astype(float) * text.str[3].map(_DICOM_UNITS).astype(float)
    parts = text.str.extract(rf"^({_DECIMAL}) ?([^\W\d_]+|%)\.?$")
    one_unit = parts[1].notna().all() and parts[1].str.casefold().nunique() == 1
    if one_unit and not may_be_codes(amounts := parts[0].astype(float).rename(text.name)):
        return amounts if amounts.nunique() > 2 else None
    return None
