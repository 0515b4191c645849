"""Say whether a second study bears out the first."""

import pandas as pd

from glen_bids.inference.results import MAX_SUBNETWORKS
from glen_bids.wording import counted, p_text, term_text


def replication(tables: dict[str, pd.DataFrame]) -> list[str]:
    """Lead with the direct test, which assumes least, and then give the signed agreement."""
    lines = [
        f"Subnetwork {row.subnetwork} is {'confirmed' if row.significant else 'not confirmed'} in "
        f"the second study's test of {term_text(row.term)} (p = {p_text(row.p_value)}; "
        f"{row.effect_measure} = {row.effect_size:z.2f}, 95% CI {row.effect_low:z.2f} to "
        f"{row.effect_high:z.2f})."
        for row in tables.get("confirmation", pd.DataFrame()).itertuples()
    ] or ["There is no direct test: that needs the second study's --matrices and --participants."]
    shared = tables["overlap"].query("n_regions_shared > 0")
    for row in (
        shared.nlargest(MAX_SUBNETWORKS, "n_edges_shared").itertuples() if len(shared) else ()
    ):
        lines.append(
            f"Subnetwork {row.first} of the first study and {row.second} of the second have a "
            f"signed agreement of {row.signed_agreement:z.2f} "
            f"(chance {row.chance_agreement:z.2f}). "
            f"They share {counted(row.n_edges_shared, 'edge')} and "
            f"{counted(row.n_regions_shared, 'region')}"
            + (", and go in opposite directions." if row.opposite else ".")
        )
    if shared.empty:
        lines.append("The two studies have no subnetworks that share a region.")
    return lines
