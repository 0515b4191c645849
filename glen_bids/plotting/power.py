"""The power curve."""

from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.inference.followup.power import Power
from glen_bids.plotting.canvas import Box, Panel, compose


def plot_power(power: Power) -> Figure:
    """Draw the chances of discovery and of confirmation against size, with 80% intervals."""
    table = power.table
    styles = {"discovery": ("black", "o-"), "confirmation": (palette.NEUTRAL, "s--")}

    def draw(box: Box) -> None:
        axes = box.inset(0.55, 0.05, 0.15, 0.4).axes(ylim=(0, 1.02))
        for name, (colour, style) in styles.items():
            bounds = table[f"{name}_low"], table[f"{name}_high"]
            axes.fill_between(table["n"], *bounds, color=colour, alpha=0.12, linewidth=0)
            axes.plot(table["n"], table[name], style, color=colour, ms=4, label=name.capitalize())
        axes.axhline(0.8, color=palette.FAINT, zorder=0)
        axes.set(xlabel="People in all groups", ylabel="Chance of success")
        axes.legend(title="Bands: 80% intervals")

    return compose([Panel("Power of the next study", "", 4.8, 3.0, draw)])
