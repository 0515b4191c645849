"""A paper's first table: who was analysed, by group."""

import numpy as np
import pandas as pd
from scipy import special

from glen_bids.inference.design.model import Design


def sample_table(design: Design, quality: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each group and variable, or level of a variable.

    Numbers have ``mean`` and ``sd``, and levels a ``count``. ``p_value`` tests the variable's
    relation to the tested term, uncorrected: by Welch's test, Pearson's chi-squared or Pearson's r.
    A person's scans count once, unless the term changes within people; then nothing is tested.
    """
    variables = design.table.assign(**{name: quality[name].to_numpy() for name in quality})
    if not design.within:
        rules = {name: "first" if _is_factor(own) else "mean" for name, own in variables.items()}
        people = variables.groupby(design.people.to_numpy())
        variables = people.agg(rules) if rules else people.size().to_frame()[[]]
    factors = [name for name in design.sample.term if _is_factor(variables[name])]
    groups = group_labels(variables[factors])
    tested = variables.get(design.term, groups)
    names = sorted(groups.unique())
    order = [each for each in design.levels if each in names]
    members = {name: groups == name for name in dict.fromkeys([*order, *names])}
    rows = [{"variable": "n", "group": name, "count": own.sum()} for name, own in members.items()]
    for name, values in variables.drop(columns=factors).items():
        test = {} if design.within or name == design.term else _test(values, tested)
        for group, own in members.items():
            row = {"variable": name, "group": group, **test}
            if _is_factor(values):
                counts = values[own].value_counts(sort=False)
                rows += [row | {"level": level, "count": count} for level, count in counts.items()]
            else:
                rows.append(row | {"mean": values[own].mean(), "sd": values[own].std()})
    columns = ["variable", "level", "group", "count", "mean", "sd", "test", "p_value"]
    return pd.DataFrame(rows).reindex(columns=columns)


def group_labels(factors: pd.DataFrame) -> pd.Series:
    """Name each row's group by its levels of some factors."""
    labels = [", ".join(levels) or "everyone" for levels in factors.astype(str).to_numpy()]
    return pd.Series(labels, factors.index)


def _is_factor(values: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(values)


def _test(first: pd.Series, second: pd.Series) -> dict[str, object]:
    known = first.notna() & second.notna()
    first, second = sorted([first[known], second[known]], key=_is_factor)
    if min(first.nunique(), second.nunique()) < 2:
        return {}
    with np.errstate(all="ignore"):
        if _is_factor(first):
            counts = pd.crosstab(first.astype(str), second.astype(str)).to_numpy()
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            df = (len(counts) - 1) * (counts.shape[1] - 1)
            p = special.chdtrc(df, ((counts - expected) ** 2 / expected).sum())
            return {"test": "chi-squared", "p_value": p}
        if _is_factor(second):
            return {"test": "Welch", "p_value": _welch(first, second)}
        r, df = first.corr(second), len(first) - 2
        return {"test": "Pearson", "p_value": special.fdtrc(1, df, df * r**2 / (1 - r**2))}


def _welch(values: pd.Series, groups: pd.Series) -> float:
    """Return the p-value of Welch's analysis of variance, which for two groups is his t test."""
    parts = values.groupby(groups.astype(str)).agg(["size", "mean", "var"])
    count, weights = len(parts), (parts["size"] / parts["var"]).to_numpy()
    means = parts["mean"].to_numpy()
    between = weights @ (means - weights @ means / weights.sum()) ** 2 / (count - 1)
    spread = ((1 - weights / weights.sum()) ** 2 / (parts["size"].to_numpy() - 1)).sum()
    f = between / (1 + 2 * (count - 2) / (count**2 - 1) * spread)
    return float(special.fdtrc(count - 1, (count**2 - 1) / (3 * spread), f))
