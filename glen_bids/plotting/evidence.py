"""How strong a finding is: against its null, under other choices, and at each site."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from glen_bids import palette, wording
from glen_bids.analysis import Analysis
from glen_bids.errors import InputError
from glen_bids.inference.results import MAX_SUBNETWORKS
from glen_bids.plotting.canvas import LINE, Box, Panel, compose, shortened, widest
from glen_bids.plotting.subnetworks import pick

_ROW = 1.08 * LINE


def plot_null(result: Analysis) -> Figure:
    """Draw the null distribution of the largest statistic, with the observed ones marked."""
    if not result.nulls:
        raise InputError(f"The method {result.settings.method} has no permutation null.")
    return compose([null_panel(result)])


def plot_forest(result: Analysis, subnetwork: int = 0) -> Figure:
    """Draw a subnetwork's held-out effect in everyone, under each check, and in each block."""
    if (panel := forest_panel(result, subnetwork)) is None:
        raise InputError("Only significant subnetworks have effects, and only with n_resamples.")
    return compose([panel])


def null_panel(result: Analysis) -> Panel:
    """Show where the observed statistics fall among those of the rearranged data."""
    null = result.nulls[0][np.isfinite(result.nulls[0])]
    tested = result.subnetworks[:MAX_SUBNETWORKS]
    observed = [each.statistic for each in tested]

    def draw(box: Box) -> None:
        box = box.part(0, 0, box.width, min(box.height, 2.6))
        axes = box.inset(0.6, 0.16, 0.15, 0.4).axes()
        axes.set(xlabel="Largest statistic", ylabel="Rearrangements")
        axes.stairs(*np.histogram(null, 40), fill=True, color=palette.rgb(palette.NEUTRAL, 0.5))
        gap, written = np.ptp([*null, *observed]) / 16, [np.inf]
        for number, each in enumerate(tested, 1):
            axes.axvline(each.statistic, color="k", ls="-" if each.significant else ":")
            if np.abs(np.subtract(written, each.statistic)).min() > gap:
                top = axes.get_xaxis_transform()
                axes.text(each.statistic, 1.02, str(number), ha="center", transform=top)
                written.append(each.statistic)

    caption = (
        f"The largest statistic in each of {len(result.nulls[0]):,} rearrangements of the data."
    )
    if tested:
        caption += " Numbered lines are the tested subnetworks, dotted if not significant."
    if len(result.nulls) > 1:
        caption += " This is the first one's null; each later one had its own."
    return Panel("Null distribution", caption, 3.0, 1.9, draw)


def effects_of(table: pd.DataFrame, position: int) -> pd.DataFrame:
    """Return one subnetwork's rows of the table of checks or of blocks."""
    return table[table["subnetwork"] == position + 1] if len(table) else table


def forest_panel(result: Analysis, position: int, blocks: bool = True) -> Panel | None:
    """Show a subnetwork's effects with their intervals, if they were measured."""
    found, checks = pick(result, position), effects_of(result.robustness, position)
    if found.effect is None or not len(checks):
        return None
    checks = checks[checks["effect_measure"] == found.effect.measure]
    sites = effects_of(result.sites if blocks else pd.DataFrame(), position)
    parts = [checks.assign(name=checks["check"], marker="D")]
    parts += [sites.assign(name=sites["block"], marker="s")] if len(sites) else []
    rows = pd.concat(parts, ignore_index=True)
    rows["y"] = np.arange(len(rows)) + 0.5 * (rows["marker"] == "s")
    names = [f"{shortened(row.name, 22)} ({row.n:.0f})" for row in rows.itertuples()]
    margin, tall = widest(names) + 0.14, max(_ROW * (rows["y"].max() + 1), 0.45 * len(checks))
    unit = wording.measure_name(found.effect.measure, result.design.within)

    def draw(box: Box) -> None:
        inner = box.part(margin, 0, box.width - margin - 0.12, tall)
        axes = inner.axes(ylim=(rows["y"].max() + 0.5, -0.5))
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        axes.axvline(0, color="k", lw=0.6)
        if len(sites):
            axes.axvline(rows["effect_size"][0], color=palette.NEUTRAL, lw=0.6, ls=":")
        axes.hlines(rows["y"], rows["effect_low"], rows["effect_high"], palette.NEUTRAL)
        for marker, own in rows.groupby("marker"):
            sizes = 5 + 15 * own["n"] / own["n"].max()
            axes.scatter(own["effect_size"], own["y"], sizes, "k", marker=marker, lw=0, zorder=3)
        for name, y in zip(names, rows["y"], strict=True):
            inner.text(-0.07, tall * (y + 0.5) / (rows["y"].max() + 1), name, ha="right")
        inner.text(inner.width + 0.08, tall + 0.3, f"{unit}, with 95% CI", ha="right")

    caption = (
        "The effect on that score, in everyone and under each check (diamonds), with the number of "
        "people in brackets."
    )
    if len(sites):
        block, p = wording.term_text(result.settings.blocks or "block"), sites["p_heterogeneity"]
        caption += f" Squares are each {block}'s effect when the subnetwork was found without it"
        caption += f" (heterogeneity p = {wording.p_text(p.iloc[0])})." if p.notna().any() else "."
    return Panel("Effect size", caption, margin + 1.15, tall + 0.4, draw)
