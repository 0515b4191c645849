"""Which column names the people, and which terms enter the model."""

from itertools import combinations

import pandas as pd

from glen_bids.errors import InputError, listing
from glen_bids.inference.design import formula
from glen_bids.inference.design.formula import Term
from glen_bids.options.inference import ModelOptions

MOTION = "mean_fd"
_SUBJECT_COLUMNS = ("participant_id", "subject_id", "subject", "participant")


def with_people(participants: pd.DataFrame, subject: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """Find who each row belongs to, and label the rows for messages."""
    table = participants.rename(columns=str)
    if any(str(name).casefold() in _SUBJECT_COLUMNS for name in table.index.names):
        table = table.reset_index(drop=set(table.index.names) <= set(table.columns))
    known = {column.casefold(): column for column in table.columns}
    named = [known[name] for name in _SUBJECT_COLUMNS if name in known]
    if subject:
        named = [formula.find_column(subject, table)]
    if not named:
        table = table.reset_index(drop=True)
        return table, table.index.to_series()
    # Where one id column numbers the scans and another the people, the coarser is the safe one.
    people = table[min(named, key=lambda column: table[column].nunique())]
    if people.isna().any():
        raise InputError(f"Every row needs a value for {people.name!r}; some are empty.")
    repeat = people.groupby(people.to_numpy()).cumcount()
    labels = [
        f"{name} #{k + 1}" if k else str(name) for name, k in zip(people, repeat, strict=True)
    ]
    return table.set_axis(labels), people.set_axis(labels)


def choose_terms(
    table: pd.DataFrame, options: ModelOptions, subject: object
) -> tuple[list[Term], Term]:
    """Return the terms of the model, with blocks and motion added, and the one that is tested."""
    if not options.model:
        raise InputError(
            "A model is needed, such as 'group + age'. "
            f"The participants table has: {listing(table.columns, 30)}."
        )

    def column_of(factor: str) -> str:
        return formula.evaluate(factor, table).column

    def key(term: Term) -> frozenset[str]:
        return frozenset(factor.casefold() for factor in term)

    # People are always accounted for, so naming them in the formula adds nothing.
    terms = [
        term
        for term in formula.parse(options.model)
        if term not in ((subject,), (f"C({subject})",))
    ] or [()]
    known = {key(term): term for term in [(), *terms]}
    for term in terms:
        for part in combinations(term, max(len(term) - 1, 0)):
            if key(part) not in known:
                raise InputError(
                    f"The interaction {':'.join(term)} needs {':'.join(part)} in the model too. "
                    f"Write {' * '.join(term)}."
                )
    used = {column_of(factor) for term in terms for factor in term}
    tested = terms[0]
    if options.test:
        known = {key(tuple(map(column_of, term))): term for term in terms[::-1]} | known
        asked = formula.parse(f"`{options.test}`" if options.test in table else options.test)
        if len(asked) != 1 or key(asked[0]) not in known:
            names = listing(":".join(term) or "1" for term in terms)
            raise InputError(f"test must be one term of the model ({names}); got {options.test!r}.")
        tested = known[key(asked[0])]
    if options.blocks:
        column = formula.find_column(options.blocks, table)
        if column in map(column_of, tested):
            raise InputError(f"{column!r} cannot be both the tested term and the blocks.")
        terms = [term for term in terms if [column_of(factor) for factor in term] != [column]]
        terms.append((block_factor(table, column),))
    known_motion = MOTION in table and table[MOTION].notna().any()
    if known_motion and MOTION not in used and not options.no_motion_covariate:
        terms.append((MOTION,))
    return [term for term in terms if term], tested


def block_factor(table: pd.DataFrame, blocks: str) -> str:
    """Return the factor that treats a column as levels."""
    column = formula.find_column(blocks, table)
    return f"C({column})" if column.isidentifier() else f"C(`{column}`)"
