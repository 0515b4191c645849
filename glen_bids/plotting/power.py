"""The power curve."""

from matplotlib.figure import Figure

from glen_bids import palette
from glen_bids.inference.followup.power import Power
from glen_bids.plotting.canvas import new_figure


def plot_power(power: Power) -> Figure:
    """Draw the chances of discovery and of confirmation against size, with 80% intervals."""
    figure, [axes] = new_figure(6, 3.8)
    table = power.table
    styles = {"discovery": ("black", "o-"), "confirmation": (palette.NEUTRAL, "s--")}
    for name, (colour, style) in styles.items():
        bounds = table[f"{name}_low"], table[f"{name}_high"]
        axes.fill_between(table["n"], *bounds, color=colour, alpha=0.12, linewidth=0)
        axes.plot(table["n"], table[name], style, color=colour, label=name.capitalize())
    axes.axhline(0.8, color=palette.FAINT, zorder=0)
    axes.set(xlabel="People in all groups", ylabel="Chance of success", ylim=(0, 1.02))
    axes.legend(frameon=False, title="Bands: 80% intervals")
    return figure
