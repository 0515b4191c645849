"""Which column names the people, and which terms enter the model."""

from itertools import combinations

import pandas as pd

from glen_bids.columns import ID, MOTION, plain_cells, spellings_of, with_usual_names
from glen_bids.errors import InputError, listing
from glen_bids.inference.design import formula
from glen_bids.inference.design.formula import Term, column_of
from glen_bids.inference.design.variables import find_column
from glen_bids.options.inference import ModelOptions


def with_people(participants: pd.DataFrame, subject: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """Find who each row belongs to, and label the rows for messages."""
    table = with_usual_names(participants.rename(columns=str))
    if spellings_of(ID, table.index.names):
        table = table.reset_index(drop=set(table.index.names) <= set(table.columns))
    named = [find_column(subject, table)] if subject else spellings_of(ID, table.columns)
    # A further column such as 'ID' that holds two or three values names groups, not people.
    named = named[:1] + [name for name in named[1:] if table[name].nunique() > 3]
    if not named:
        table = table.reset_index(drop=True)
        return table, table.index.to_series()
    # Where one id column numbers the scans and another the people, the coarser is the safe one.
    complete = [name for name in named if table[name].notna().all()] or named
    people = table[find_column(min(complete, key=lambda name: table[name].nunique()), table)]
    if people.isna().any():
        raise InputError(f"Every row needs a value for {people.name!r}; some are empty.")
    people = people.astype(str).str.strip()
    repeat = people.groupby(people.to_numpy()).cumcount()
    labels = [f"{name} #{k + 1}" if k else name for name, k in zip(people, repeat, strict=True)]
    return table.set_axis(labels), people.set_axis(labels)


def choose_terms(
    table: pd.DataFrame, options: ModelOptions, subject: object
) -> list[tuple[list[Term], Term]]:
    """Return each tested term, after the terms of its model with blocks and motion added."""
    if not options.model:
        raise InputError(
            "A model is needed, such as 'group + age'. "
            f"The participants table has: {listing(table.columns, 30)}."
        )
    # People are always accounted for, so naming them in the formula adds nothing.
    written = [
        term
        for term in formula.parse(options.model)
        if [column_of(factor, table) for factor in term] != [subject]
    ] or [()]
    asked = [
        term
        for text in options.test
        for term in formula.parse(f"`{text}`" if text in table else text)
    ]
    known = {_key(_columns_of(term, table)): term for term in written[::-1]}
    known |= {_key(term): term for term in [(), *written]}
    tested = [
        known.get(_key(term)) or known.get(_key(_spelled(term, table)), term) for term in asked
    ]
    tested = list({_key(term): term for term in tested}.values()) or written[:1]
    if len(tested) == 1 and _key(tested[0]) not in known:
        names = listing(":".join(term) or "1" for term in written)
        raise InputError(
            f"test must be one term of the model ({names}); got {':'.join(tested[0])!r}. Add it to "
            "the model, or for two levels of a factor give --compare A B."
        )
    return [
        (_completed(list(dict.fromkeys([*written, term])), term, table, options), term)
        for term in tested
    ]


def block_factor(table: pd.DataFrame, blocks: str) -> str:
    """Return the factor that treats a column as levels."""
    column = find_column(blocks, table)
    return f"C({column})" if column.isidentifier() else f"C(`{column}`)"


def _completed(
    terms: list[Term], tested: Term, table: pd.DataFrame, options: ModelOptions
) -> list[Term]:
    """Check that interactions have their parts, and add blocks and motion."""
    present = {_key(term) for term in [(), *terms]}
    for term in terms:
        for part in combinations(term, max(len(term) - 1, 0)):
            if _key(part) not in present:
                raise InputError(
                    f"The interaction {':'.join(term)} needs {':'.join(part)} in the model too. "
                    f"Write {' * '.join(term)}."
                )
    used = {column for term in terms for column in _columns_of(term, table)}
    if options.blocks:
        column = find_column(options.blocks, table)
        if column in _columns_of(tested, table):
            raise InputError(f"{column!r} cannot be both the tested term and the blocks.")
        terms = [term for term in terms if _columns_of(term, table) != (column,)]
        terms.append((block_factor(table, column),))
    known_motion = MOTION in table and plain_cells(table[MOTION].astype("str")).notna().any()
    if known_motion and MOTION not in used and not options.no_motion_covariate:
        terms.append((MOTION,))
    return [term for term in terms if term]


def _columns_of(term: Term, table: pd.DataFrame) -> Term:
    return tuple(column_of(factor, table) for factor in term)


def _spelled(term: Term, table: pd.DataFrame) -> Term:
    """Give the columns of a term the table's spelling, where it has them."""
    try:
        return tuple(find_column(factor, table) for factor in term)
    except InputError:
        return term


def _key(term: Term) -> frozenset[str]:
    return frozenset(factor.casefold() for factor in term)
