"""Effects planted in real signals: whether the right regions are found, and called focal."""

import numpy as np
import pandas as pd
from cohorts import dice, draw_scenario, from_signals, planted, signals
from harness import METHODS, arguments, fitted, logarithms, regions_of, repeat, run_test, show

from glen_bids.simulation.signals import STRENGTHS

PEERS = ("nbs", "tfnbs 0.4", "tfnbs 0.75")
ON_LOGARITHMS = ("tfnbs 0.4", "paper")


def sample_of(name, rng):
    return planted(draw_scenario(name, rng), rng, rng.choice(len(signals()), 60, replace=False))


def draw(rng, name):
    sample = sample_of(name, rng)
    cohort, plain = fitted(sample), logarithms(sample)
    findings = [run_test(sample, rng, cohort, **METHODS[k]).finding for k in ("adaptive", *PEERS)]
    findings += [run_test(plain, rng, **METHODS[k]).finding for k in ON_LOGARITHMS]
    scores = [dice(regions_of(each.significant), sample.truth) for each in findings]
    extent = findings[0].extent
    return [*scores, extent != "none", np.nan if extent == "none" else extent == "focal"]


def one_cause(rng, _):
    """Give 25 random regions 0.3 times their mean signal, in 200 of 400 children."""
    rows, changed = (
        rng.choice(len(signals()), 400, replace=False),
        rng.choice(90, 25, replace=False),
    )
    series = [signals()[row].copy() for row in rows]
    for each in series[200:]:
        each[:, changed] += 0.3 * each[:, changed].mean(axis=1, keepdims=True)
    finding = run_test(from_signals(rows, series), rng).finding
    false = any(np.isin(each.nodes, changed).mean() < 0.5 for each in finding.significant[1:])
    overlap = dice(regions_of(finding.significant), changed)
    return [false, len(finding.significant), overlap, finding.extent == "focal"]


def main():
    args = arguments(__doc__, 100, scenarios=[*STRENGTHS, "one cause"])
    names = [name for name in args.scenarios if name in STRENGTHS]
    columns = ["adaptive", *PEERS, *(f"{name} on L" for name in ON_LOGARITHMS), "found", "focal"]
    table = pd.DataFrame([np.nanmean(repeat(draw, args, k), axis=0) for k in names], names, columns)
    table.loc["mean, but for the global"] = table.drop("global signal", errors="ignore").mean()
    show(f"Region Dice, 30 v 30, {args.draws} draws", table, 3)
    if "one cause" in args.scenarios:
        columns = ["a false second", "subnetworks", "Dice", "focal"]
        means = repeat(one_cause, args, "one cause").mean(axis=0)
        show("One cause, 200 v 200", pd.DataFrame([means], columns=columns), 3)


if __name__ == "__main__":
    main()
