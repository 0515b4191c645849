"""A small dataset shaped like fMRIPrep's output, with a known subnetwork."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from glen_bids.arrays import Array
from glen_bids.atlas.regions import Atlas
from glen_bids.connectome.placement import on_grid
from glen_bids.errors import InputError
from glen_bids.options.data import AtlasOptions
from glen_bids.readers.atlases import DEFAULT, DEFAULT_SPACE, load_atlas
from glen_bids.workers import Workers
from glen_bids.writers.files import add_missing, as_json, as_nifti, as_tsv, check_writable

_PAIRED = (
    *("Rolandic_Oper", "Supp_Motor_Area", "Insula", "Cingulum_Ant", "Cingulum_Mid"),
    *("Postcentral", "Paracentral_Lobule", "Heschl", "Temporal_Sup"),
)
PLANTED = (
    *(f"{name}_{side}" for name in _PAIRED for side in "LR"),
    *("Frontal_Sup_Medial_L", "Precuneus_L", "Temporal_Pole_Sup_R"),
)
"""The 21 regions of Table 2 in Chen, Wu and Hong (2019)."""

SHAPE = (31, 37, 31)
AFFINE = nib.affines.from_matvec(6 * np.eye(3), [-90, -126, -72])
N_PEOPLE, N_FRAMES, REPETITION_TIME = 40, 150, 2.0
_MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
_DESCRIPTION = {
    "Name": "Simulated data for the glen_bids demo",
    "BIDSVersion": "1.11.1",
    "DatasetType": "derivative",
    "GeneratedBy": [{"Name": "simulation"}],
}


def make_dataset(root: Path, workers: Workers) -> None:
    """Write 20 controls and 20 patients, whose planted regions share less of one signal."""
    check_writable(root)
    description = root / "dataset_description.json"
    ours = description.exists() and description.read_bytes() == as_json(_DESCRIPTION)
    if not ours and root.exists() and any(root.iterdir()):
        raise InputError(f"{root} already holds other data. Give the demo a new folder.")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{number + 1:02d}" for number in range(N_PEOPLE)],
            "diagnosis": ["control", "patient"] * (N_PEOPLE // 2),
            "age": rng.integers(20, 60, N_PEOPLE),
            "sex": rng.choice(["F", "M"], N_PEOPLE),
        }
    )
    add_missing({description: as_json(_DESCRIPTION)})
    add_missing({root / "participants.tsv": as_tsv(table)})
    atlas = load_atlas(DEFAULT, AtlasOptions(), None)
    on_grid(atlas, SHAPE, AFFINE)
    workers.map(_write_subject, (root, atlas), range(N_PEOPLE), "Simulating")


def _write_subject(shared: tuple[Path, Atlas], number: int) -> None:
    root, atlas = shared
    rng = np.random.default_rng([1, number])
    confounds = simulate_confounds(rng, N_FRAMES)
    signals = _signals(rng, atlas, patient=number % 2 == 1)
    nuisance = confounds[[*_MOTION[:3], "white_matter", "csf"]].to_numpy()
    signals += (nuisance - nuisance.mean(axis=0)) @ rng.normal(0.3, 0.3, (5, signals.shape[1]))

    members = on_grid(atlas, SHAPE, AFFINE)
    data = np.zeros((np.prod(SHAPE), N_FRAMES), np.int16, order="F")
    noise = rng.standard_normal((len(members.nodes), N_FRAMES), np.float32)
    data[members.positions] = 1000 + 10 * (signals.T[members.nodes] + noise)
    bold = nib.Nifti1Image(data.reshape(*SHAPE, N_FRAMES, order="F"), AFFINE)
    mask = nib.Nifti1Image((data[:, 0] > 0).reshape(SHAPE, order="F").astype(np.uint8), AFFINE)

    subject = f"sub-{number + 1:02d}"
    run = f"{subject}/func/{subject}_task-rest"
    spatial = f"{run}_space-{DEFAULT_SPACE}"
    files = {
        root / f"{run}_desc-confounds_timeseries.tsv": as_tsv(confounds),
        root / f"{spatial}_desc-brain_mask.nii.gz": as_nifti(mask),
        root / f"{spatial}_desc-preproc_bold.json": as_json({"RepetitionTime": REPETITION_TIME}),
        root / f"{spatial}_desc-preproc_bold.nii.gz": as_nifti(bold),
    }
    add_missing(files)


def _signals(rng: np.random.Generator, atlas: Atlas, patient: bool) -> Array:
    """Mix a global signal, one for each lobe and the planted one, differently by person."""
    lobes = pd.get_dummies(atlas.regions["lobe"]).to_numpy(float).T
    planted = np.isin(atlas.names, PLANTED)
    sources = np.vstack(
        [np.full(len(planted), 0.5), 0.6 * lobes, (0.3 if patient else 0.7) * planted]
    )
    sources = sources * rng.normal(1, 0.15, (len(sources), 1)) * rng.normal(1, 0.15, sources.shape)
    shared = rng.standard_normal((N_FRAMES, len(sources))) @ sources
    return np.asarray(shared + rng.standard_normal(shared.shape))


def simulate_confounds(rng: np.random.Generator, n_frames: int) -> pd.DataFrame:
    """Return a confounds table, for a head that drifts and now and then jerks."""
    steps = rng.standard_t(4, (n_frames, 6)) * rng.uniform(0.008, 0.035)
    table = pd.DataFrame(steps.cumsum(axis=0) / [1, 1, 1, 50, 50, 50], columns=_MOTION)
    table["framewise_displacement"] = np.r_[np.nan, np.abs(steps[1:]).sum(axis=1)]
    table["std_dvars"] = 1 + table["framewise_displacement"] / 2
    for name in ("global_signal", "white_matter", "csf"):
        table[name] = 1000 + rng.standard_normal(n_frames)
    for order in range(1, 4):
        table[f"cosine{order - 1:02d}"] = np.cos(
            np.pi * order * (np.arange(n_frames) + 0.5) / n_frames
        )
    return table
