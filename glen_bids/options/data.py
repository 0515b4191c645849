"""Options that say which data to read, how to clean it, and where to run."""

from dataclasses import dataclass
from pathlib import Path

from glen_bids.errors import InputError
from glen_bids.options.schema import Options, option

STRATEGIES = ("simple", "scrubbing", "compcor", "ica_aroma", "paper", "none")
SERIES = ("frames-by-regions", "regions-by-frames")


@dataclass(frozen=True)
class Selection(Options):
    """Which data."""

    participant_label: tuple[str, ...] = option(
        (), "Subjects, with or without 'sub-'; all unless told.", metavar="LABEL"
    )
    session_label: tuple[str, ...] = option(
        (), "Sessions; all unless told.", metavar="LABEL", aliases=("--session-id",)
    )
    task: tuple[str, ...] = option(
        (),
        "Tasks. The participant level takes all, and the group level rest or the only one.",
        aliases=("--task-id", "-t"),
    )
    bids_filter_file: Path | None = option(
        None, "JSON file whose 'bold' entry narrows the runs, as for fMRIPrep."
    )
    space: str | None = option(
        None,
        "Space of the BOLD data, as fMRIPrep's --output-spaces spells it; the one "
        "that suits the atlas best unless told.",
        metavar="NAME",
    )
    denoise: str | None = option(
        None,
        "Denoising strategy, simple unless told: " + ", ".join(STRATEGIES) + ". At the group "
        "level, the desc label of the matrices to use, if there are several.",
        metavar="STRATEGY",
    )
    global_signal: bool = option(
        False, "Also regress out the global signal. At the group level, use those matrices."
    )
    connectivity: str = option(
        "pearson", "Pearson or partial correlation.", choices=("pearson", "partial")
    )


@dataclass(frozen=True)
class AtlasOptions(Options):
    """The atlas."""

    atlas: tuple[str, ...] = option(
        (),
        "AAL90 (the default), AAL116, AAL90Spheres, a TemplateFlow atlas such as "
        "Schaefer2018:400Parcels7Networks, or the path of a label image, dlabel or label GIfTI.",
    )
    atlas_labels: Path | None = option(
        None, "Table of codes and names for your label image, if it does not lie beside it."
    )
    atlas_space: str | None = option(
        None, "Space of your label image, if its name does not say.", metavar="NAME"
    )


@dataclass(frozen=True)
class Extraction(Options):
    """Participant level."""

    confounds: tuple[str, ...] = option(
        (), "Further columns of the confounds table to regress out.", metavar="COLUMN"
    )
    band_pass: tuple[float, float] | None = option(
        None,
        "Frequencies to keep, in Hz; 0 leaves that side open.",
        limits=(0, 100),
        metavar=("LOW", "HIGH"),
    )
    fd_threshold: float = option(
        0.5, "For scrubbing: censor frames that moved more, in mm.", limits=(0.01, 100)
    )
    dvars_threshold: float = option(
        1.5, "For scrubbing: censor frames above this standardised DVARS.", limits=(0.01, 1000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band_pass and 0 < self.band_pass[1] <= self.band_pass[0]:
            raise InputError(f"band_pass takes the low frequency first; got {self.band_pass}.")


@dataclass(frozen=True)
class Limits(Options):
    """Leaving scans out."""

    max_mean_fd: float = option(
        0.5,
        "Leave out runs with a larger mean framewise displacement, in mm. At the group level, "
        "these three limits leave out matrices, and only if they are given.",
        limits=(0, 100),
    )
    min_seconds: float = option(60, "Leave out runs with less data kept.", limits=(0, 100_000))
    min_dof: int = option(
        10, "Leave out runs with fewer degrees of freedom after denoising.", limits=(3, 100_000)
    )


@dataclass(frozen=True)
class ParticipantsFile(Options):
    """The participants."""

    participants: Path | None = option(
        None, "Participants table; participants.tsv of the dataset unless told."
    )


@dataclass(frozen=True)
class Reporting(Options):
    """Outputs of an analysis."""

    model_name: str | None = option(
        None,
        "Label of the analysis in file names; made from the model unless told.",
        metavar="LABEL",
    )
    no_report: bool = option(False, "Skip the report and its figures.")


@dataclass(frozen=True)
class MatrixOptions(Options):
    """Reading matrices."""

    pattern: str | None = option(
        None,
        "Which files of a folder and its subfolders to read, such as '*_rois_aal.1D'.",
        metavar="GLOB",
    )
    id_column: str | None = option(
        None,
        "The column of the participants table that the files' names match, if not its ids.",
        metavar="COLUMN",
    )
    series: str | None = option(
        None,
        "The files hold region time series, laid out so. Worked out unless told.",
        choices=SERIES,
    )
    variable: str | None = option(
        None, "The array to read, in a MATLAB or .npz file that holds several.", metavar="NAME"
    )
    edge_order: str | None = option(
        None,
        "For flattened matrices: the upper triangle row by row (NumPy's triu_indices, squareform) "
        "or the lower (nilearn's vectorize).",
        choices=("upper", "lower", "upper-with-diagonal", "lower-with-diagonal"),
    )
    symmetrise: bool = option(False, "The matrices are directed: average the two directions.")
    fisher_z: bool = option(False, "The values are correlations: apply Fisher's z.")
    labels: Path | None = option(None, "Region names, one a line.")
    coordinates: Path | None = option(None, "MNI x, y and z of each region, one a line.")
    ignore_names: bool = option(
        False,
        "Ignore the region names in the matrices: all are in the order of the atlas or labels.",
    )
    sides_from: str = option(
        "names",
        "Which to believe where coordinates put most regions in the other hemisphere than their "
        "names do.",
        choices=("names", "coordinates"),
    )


@dataclass(frozen=True)
class WeightOptions(Options):
    """Reading weights."""

    values: str | None = option(
        None,
        "What the matrix holds: p-values, -ln p, or weights that need no screening. Unless told, "
        "p if all values lie from 0 to 1, and otherwise -ln p.",
        choices=("p", "logp", "weights"),
    )


@dataclass(frozen=True)
class SecondStudy(Options):
    """The second study."""

    matrices: Path | None = option(
        None,
        "Its matrices, or the output folder of its participant level, to test the first study's "
        "subnetworks with the second's model.",
    )


@dataclass(frozen=True)
class Resources(Options):
    """Resources."""

    nprocs: int | None = option(
        None,
        "Cores to use; all that the job was given unless told.",
        limits=(1, 100_000),
        aliases=("--n-cpus", "--nthreads"),
    )
    scheduler: str | None = option(
        None, "Address of a Dask scheduler whose workers do the work.", metavar="ADDRESS"
    )


@dataclass(frozen=True)
class Conventions(Options):
    """Flags of other BIDS apps."""

    verbose: bool = option(
        False, "List every run, or every file of an analysis, when done.", aliases=("-v",)
    )
    skip_bids_validator: bool = option(
        False, "Has nothing to do: the validator is never run.", aliases=("--skip-bids-validation",)
    )
    mem_mb: str | None = option(
        None,
        "Has nothing to do: images are streamed. To use less memory, lower --nprocs.",
        metavar="SIZE",
        aliases=("--mem", "--mem-gb"),
    )
    omp_nthreads: int | None = option(None, "Has nothing to do: each worker has one thread.")
    work_dir: str | None = option(
        None, "Has nothing to do: there are no working files.", metavar="FOLDER", aliases=("-w",)
    )
