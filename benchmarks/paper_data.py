"""The paper's two schizophrenia matrices, against its tables of regions."""

import numpy as np
from cohorts import data_folder
from scipy.io import loadmat

import glen_bids
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.atlases import load_atlas
from glen_bids.simulation.demo import PLANTED

STUDIES = {
    "D1": ("data_d1.mat", "WnTr", {*PLANTED, "Precentral_R"}),
    "D2": ("data_d2.mat", "WnTest", set(PLANTED)),
}


def main():
    names = np.array(load_atlas("AAL90", AtlasOptions(), None).names)
    for study, (file, variable, published) in STUDIES.items():
        matrices = loadmat(data_folder() / "glen_paper" / file)
        screened = np.nan_to_num(matrices[f"{variable}0"])
        partition, inside = glen_bids.find_subnetworks(screened), np.isin(names, list(published))
        block = screened[np.ix_(inside, inside)][np.triu_indices(inside.sum(), 1)]
        alone = np.log(block.sum()) - 0.5 * np.log(len(block))
        print(
            f"{study}: objective {partition.objective:.4f}; the table's regions score {alone:.4f}"
        )
        searches = {
            f"the authors' screened matrix, block {k + 1}": np.flatnonzero(partition.labels == k)
            for k in range(2)
        }
        for cut in (0.05, 0.01):
            found = glen_bids.detect(matrices[variable], screen=cut).subnetworks
            searches[f"screened at p < {cut}, block 1"] = found[0].nodes
        for search, nodes in searches.items():
            shared = len(published & set(names[nodes]))
            print(f"  {search}: {len(nodes)} regions, {shared} of the table's {len(published)}")


if __name__ == "__main__":
    main()
