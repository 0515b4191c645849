"""Every tuning constant of the default method. `benchmarks/ablation.py` varies each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """The constants, and switches that let the benchmark and the tests leave a step out.

    Attributes
    ----------
    shrinkage
        s in log((1 - s) C + s I). It keeps the logarithm finite with more regions than frames.
    handicap
        Null standard deviations taken from every family but the every-edge test, which so gets
        most of alpha: it is the strongest test of real effects.
    region_cost
        The log likelihood that a region must add to be counted in a subnetwork.
    discount
        People's loadings on the centre's logarithm have about this many times an edge's variance
        in scans of equal quality. What is beyond that is put down to quality; 0 turns this off.
    """

    shrinkage: float = 0.2
    handicap: float = 2.0
    region_cost: float = 3.0
    discount: float = 2.0

    logarithm: bool = True
    roots: bool = True
    even: bool = True
    whiten: bool = True
    unbiased: bool = True
    border: bool = True
    hubs: bool = True
    families: tuple[str, ...] = ("edges", "mean", "region", "subnetwork", "signed")
