"""Options of the statistical analysis."""

from dataclasses import dataclass

from glen_bids.errors import InputError
from glen_bids.options.methods import METHODS
from glen_bids.options.schema import Options, option


@dataclass(frozen=True)
class ModelOptions(Options):
    """The model."""

    model: str | None = option(
        None,
        "Formula over the columns of the participants table, such as 'diagnosis + age + sex'. "
        "'1' is a one-sample test.",
        metavar="FORMULA",
    )
    test: tuple[str, ...] = option(
        (),
        "The term to test; the first unless told. For several, corrected together, repeat the "
        "flag or join them with +. Those of them that the model lacks are each added to it alone.",
        metavar="TERM",
        repeated=True,
    )
    compare: tuple[str, str] | None = option(
        None,
        "Test A against B (A minus B), and leave out the tested factor's other levels.",
        metavar=("A", "B"),
    )
    where: tuple[str, ...] = option(
        (),
        "Analyse only the rows that meet a condition, such as \"mean_fd < 0.2 and site != 'KKI'\". "
        "If repeated, all must hold.",
        metavar="CONDITION",
        repeated=True,
    )
    missing_values: tuple[str, ...] = option(
        (),
        "Codes that stand for a missing value, such as -999, or iq=999 for one column. 'none' says "
        "that any other such number is a real value.",
        metavar="CODE",
    )
    reference: str | None = option(
        None,
        "The level that the others are compared with; the first in sorted order unless told.",
        metavar="LEVEL",
    )
    subject: str | None = option(
        None,
        "Column that tells which rows are one person, where that is not participant_id.",
        metavar="COLUMN",
    )
    blocks: str | None = option(
        None,
        "Column of sites or other blocks. People are compared and permuted only within a block.",
        metavar="COLUMN",
    )
    variance: str = option(
        "unequal",
        "'unequal' stays valid when groups differ in spread. 'equal' assumes that they do not, "
        "and always permutes.",
        choices=("unequal", "equal"),
    )
    no_motion_covariate: bool = option(False, "Do not add mean framewise displacement (mean_fd).")
    no_frames_covariate: bool = option(False, "Do not add the frames kept (n_frames_kept).")
    edge_test: str = option(
        "t",
        "Test at each edge: the linear model, Wilcoxon's rank test, or a score test for 0/1 edges.",
        choices=("t", "wilcoxon", "binary"),
    )


@dataclass(frozen=True)
class SearchOptions(Options):
    """The search as published."""

    lambda0: float = option(
        0.5, "Penalty on size; larger values give smaller, denser blocks.", limits=(0.01, 0.99)
    )
    screen: float = option(0.05, "Edges with a larger p-value are ignored.", limits=(1e-12, 1))
    tune: bool = option(False, "Choose lambda0 and the screening cut by likelihood.")
    organisation: bool = option(
        False,
        "Also shuffle edges (GLEN2) and report p_organisation, which is no test of association.",
    )
    n_permutations: int = option(10_000, "Number of permutations.", limits=(1, 10_000_000))
    seed: int = option(0, "Seed of the permutations.", limits=(0, 2**63 - 1))


@dataclass(frozen=True)
class MethodOptions(Options):
    """The method."""

    method: str = option("adaptive", "How subnetworks are found and tested.", choices=(*METHODS,))
    matrix_kind: str | None = option(
        None,
        "What the values are; worked out from them unless told. The default method takes the "
        "matrix logarithm of correlations, in either form.",
        choices=("correlation", "fisher-z", "other"),
    )
    regions: tuple[str, ...] = option(
        (),
        "A prior hypothesis: test only the edges among these regions or networks. One region "
        "alone is a seed, whose edges are tested.",
    )
    targets: tuple[str, ...] = option(
        (), "Test the edges from the regions to these regions or networks, or to 'all'."
    )
    alpha: float = option(
        0.05, "Family-wise error rate, or false discovery rate for fdr.", limits=(1e-6, 0.5)
    )
    tail: str = option(
        "both", "Look for effects in one direction only.", choices=("both", "higher", "lower")
    )
    threshold: float | None = option(
        None,
        "For nbs: the t value, or in an F test the F value, that an edge must pass. Unless told, "
        "t = 3.1 or the F with the same p-value.",
        limits=(0.01, 1000),
    )
    nbs_measure: str = option(
        "extent",
        "For nbs: count a component's edges, or sum their excess over the threshold.",
        choices=("extent", "intensity"),
    )
    tfnbs_extent: float = option(0.4, "For tfnbs: the exponent E; H is 3.", limits=(0.01, 2))
    nonrandomness: bool = option(
        False, "Also test whether the associated edges gather on some regions."
    )
    n_resamples: int = option(
        100,
        "Resamples of people for stability. 0 skips that, and all that is measured in held-out "
        "people: effect sizes, prediction and robustness.",
        limits=(0, 10_000),
    )


@dataclass(frozen=True)
class Settings(SearchOptions, MethodOptions, ModelOptions):
    """All that decides the result of an analysis."""

    def __post_init__(self) -> None:
        super().__post_init__()
        owners = {name: method for method, entry in METHODS.items() for name in entry.options}
        for each, _ in self.changed():
            if (owner := owners.get(each.name, self.method)) != self.method:
                raise InputError(
                    f"{each.name} belongs to the method {owner}, not {self.method}. "
                    f"Choose that method or leave {each.name} out."
                )
        if self.targets and not self.regions:
            raise InputError("targets needs regions: the edges run from those to these.")


@dataclass(frozen=True)
class Planning(Options):
    """The next study."""

    sizes: tuple[int, ...] = option(
        (),
        "Numbers of people, in all groups together; up to eight times the pilot unless told.",
        limits=(5, 1_000_000),
    )
    plant: float | None = option(
        None,
        "With no phenotype: in half of the people, add this many times a module's own mean signal "
        "to each of its regions. The model then holds only covariates, if any.",
        limits=(0.01, 5),
    )
    plant_regions: int = option(14, "The size of that module.", limits=(3, 1000))
