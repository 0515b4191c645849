"""Say whether a second study bears out the first."""

import pandas as pd

from glen_bids.inference.results import MAX_SUBNETWORKS
from glen_bids.wording import counted, p_text


def replication(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Lead with the direct test, which assumes least, and then give the signed agreement."""
    lines = [
        f"Subnetwork {row.subnetwork} is {'confirmed' if row.significant else 'not confirmed'} in "
        f"the second study (p = {p_text(row.p_value)}; {row.effect_measure} = "
        f"{row.effect_size:.2f}, 95% CI {row.effect_low:.2f} to {row.effect_high:.2f})."
        for row in tables.get("confirmation", pd.DataFrame()).itertuples()
    ] or ["There is no direct test: that needs the second study's --matrices and --participants."]
    shared = tables["overlap"].query("n_regions_shared > 0")
    for row in (
        shared.nlargest(MAX_SUBNETWORKS, "n_edges_shared").itertuples() if len(shared) else ()
    ):
        lines.append(
            f"Subnetwork {row.first} of the first study and {row.second} of the second have a "
            f"signed agreement of {row.signed_agreement:.2f} (chance {row.chance_agreement:.2f}). "
            f"They share {counted(row.n_edges_shared, 'edge')} and "
            f"{counted(row.n_regions_shared, 'region')}"
            + (", and go in opposite directions." if row.opposite else ".")
        )
    if shared.empty:
        lines.append("The two studies have no subnetworks that share a region.")
    return lines
