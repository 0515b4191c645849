"""The one list of methods. To add one, write its folder in `inference/` and enter it here."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MethodEntry:
    """Where a method's code is, and what the manual, the report and the sidecars say of it.

    Attributes
    ----------
    home
        Its subclass of `inference.method.Method`, as "module:class" under `glen_bids.inference`.
    statistic
        What a subnetwork's ``statistic`` is.
    sentence
        For the methods text. Braces name the settings that ran.
    options
        The options that only this method reads.
    corrected
        What a subnetwork's ``p_value`` is called.
    edgewise
        Whether single edges are tested, so that a subnetwork is only a group of them.
    transformed
        Whether it tests the values that ``result.recipe`` makes, by rearranging the tested term.
        The others test the values as given, by rearranging the residuals.
    references
        The works that its sentence cites.
    variants
        For a switch among its options, the sentence that applies when that is on.
    """

    home: str
    statistic: str
    sentence: str
    options: tuple[str, ...] = ()
    corrected: str = "corrected p"
    edgewise: bool = False
    transformed: bool = False
    references: tuple[str, ...] = ()
    variants: dict[str, str] = field(default_factory=dict)


_GLEN = (
    "Chen S, Wu Q, Hong LE (2019). Graph combinatorics based group-level network inference. "
    "bioRxiv 758490. doi:10.1101/758490."
)
_LARGEST = "The largest absolute t, or root of F, among its edges"
METHODS = {
    "adaptive": MethodEntry(
        "adaptive.method:Adaptive",
        "The summed evidence of its edges over the root of their number, in standard deviations "
        "of the null, less the handicap of its family of tests",
        "subnetworks were sought by an adaptive form of GLEN (Chen et al., 2019). An edge's "
        "evidence was its squared effect less the null expectation. The evidence of all edges, of "
        "each region's edges and of the best searched set of regions, and the effect on mean "
        "connectivity, were tested against one null distribution of their largest.",
        transformed=True,
        references=(_GLEN,),
    ),
    "paper": MethodEntry(
        "paper.method:Paper",
        "T = m (x - 1 - ln x), for a block of m pairs whose mean -ln p is x",
        "subnetworks were found by GLEN (Chen et al., 2019), with lambda0 = {lambda0} and edges "
        "screened at p < {screen}.",
        ("lambda0", "screen", "tune", "organisation"),
        references=(_GLEN,),
        variants={
            "tune": "subnetworks were found by GLEN (Chen et al., 2019), with lambda0 and the "
            "screening cut chosen by likelihood in every permutation."
        },
    ),
    "nbs": MethodEntry(
        "comparison.nbs:NBS",
        "The component's number of edges (extent), or their summed excess over the threshold "
        "(intensity)",
        "components of the edges whose statistic was above {threshold:.3g} were tested by their "
        "{nbs_measure} with the network-based statistic (Zalesky et al., 2010).",
        ("threshold", "nbs_measure"),
        references=(
            "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
            "differences in brain networks. NeuroImage 53:1197-1207.",
        ),
    ),
    "tfnbs": MethodEntry(
        "comparison.edgewise:TFNBS",
        "The largest threshold-free enhanced statistic among its edges",
        "edges were tested by threshold-free network-based statistics (Baggio et al., 2018), with "
        "E = {tfnbs_extent} and H = 3.",
        ("tfnbs_extent",),
        edgewise=True,
        references=(
            "Baggio HC et al. (2018). Statistical inference in brain graphs using threshold-free "
            "network-based statistics. Human Brain Mapping 39:2289-2302.",
        ),
    ),
    "maxt": MethodEntry(
        "comparison.edgewise:MaxT",
        _LARGEST,
        "each edge was compared with the largest edge statistic under the null.",
        edgewise=True,
    ),
    "fdr": MethodEntry(
        "comparison.edgewise:FDR",
        _LARGEST,
        "the false discovery rate over edges was held at {alpha} (Benjamini and Hochberg, 1995).",
        corrected="smallest q",
        edgewise=True,
        references=(
            "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
            "powerful approach to multiple testing. Journal of the Royal Statistical Society B "
            "57:289-300.",
        ),
    ),
    "localfdr": MethodEntry(
        "comparison.edgewise:LocalFDR",
        _LARGEST,
        "edges with a local false discovery rate of at most 0.2 were kept.",
        corrected="smallest local fdr",
        edgewise=True,
    ),
}
