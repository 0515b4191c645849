"""Give each AAL region the one of Yeo's seven networks that it overlaps most.

Run it with Schaefer2018_400Parcels_7Networks_order_FSLMNI152_2mm.nii.gz, whose table of names lies
beside it. It rewrites the columns network and network_overlap of AAL's table.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.image import resample_to_img

from glen_bids.readers.atlases import as_atlas

TABLE = Path(__file__).parent / "tpl-MNIColin27/anat/tpl-MNIColin27_atlas-AAL_res-1_dseg.tsv"
# Yeo's networks were mapped on the cortical surface, so they say nothing of these.
OUTSIDE_CORTEX = {
    "subcortex": "Hippocampus|Amygdala|Caudate|Putamen|Pallidum|Thalamus",
    "cerebellum": "Cerebelum|Vermis",
}


def assign(schaefer_path: Path) -> pd.DataFrame:
    """Return AAL's table with each region's network, and that network's share of the region."""
    aal, schaefer = as_atlas("AAL116"), as_atlas(schaefer_path)
    parcels = resample_to_img(schaefer.volume, aal.volume, interpolation="nearest")
    ours, theirs = np.asarray(aal.volume.dataobj), np.asarray(parcels.dataobj)
    shared = (ours > 0) & (theirs > 0)
    networks = schaefer.regions["network"].to_numpy()[schaefer.nodes_of(theirs[shared])]
    shares = pd.crosstab(ours[shared], networks, normalize="index")

    table = pd.read_csv(TABLE, sep="\t", usecols=["index", "name", "lobe"])
    table["network"] = table["index"].map(shares.idxmax(axis=1))
    table["network_overlap"] = table["index"].map(shares.max(axis=1)).round(2)
    for network, pattern in OUTSIDE_CORTEX.items():
        table.loc[table["name"].str.match(pattern), ["network", "network_overlap"]] = network, None
    return table


if __name__ == "__main__":
    assign(Path(sys.argv[1])).to_csv(TABLE, sep="\t", index=False, na_rep="n/a")
