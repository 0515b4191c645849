"""What each column of the written tables means."""

from glen_bids.writers.dataset import COLUMNS

MEANINGS = COLUMNS | {
    "subnetwork": "Number of the subnetwork, strongest first",
    "direction": "The sign of the change in the values: 1, -1, or 0 for both ways or no sign",
    "direction_in_words": "The direction, to follow 'connectivity is'",
    "shape": "How the edges are laid out",
    "n_regions": "Number of regions",
    "n_edges": "Number of edges",
    "networks": "The networks of its regions, the commonest first",
    "leading_regions": "Its regions with most edges",
    "p_value": "Corrected for the whole search; the peak of a widespread effect has that effect's",
    "p_alone": "The corrected p-value that the peak of a widespread effect has by itself",
    "significant": "Whether the p_value is at most alpha",
    "p_organisation": "From shuffled edges; says only that strong edges are not scattered",
    "concentration": "Its evidence for each edge over that of all edges, in held-out people",
    "effect_size": "Standardised effect on the subnetwork's score, in held-out people",
    "effect_low": "Lower end of the 95% interval",
    "effect_high": "Upper end of the 95% interval",
    "effect_naive": "The effect size in the people who chose the edges, which overstates it",
    "effect_measure": "d (Cohen's; for paired scans d_z, in SDs of the difference), slope (a "
    "partial correlation), f (Cohen's), r (Pearson's) or cosine",
    "index": "The region's code in the atlas",
    "name": "The region's name",
    "degree": "The region's number of edges in the subnetwork",
    "role": "The region's part in the shape",
    "stability": "Share of bootstrap samples of people in which it stays in the subnetwork",
    "t": "The edge's t in the model of the values as given",
    "F": "The edge's F in the model of the values as given",
    "effect": "The difference between two groups, or the change for one SD of a tested number",
    "score_weight": "What the subnetwork's score multiplies the transformed edge by",
    "p_uncorrected": "The edge's own two-sided p-value",
    "p_corrected": "The edge's value under the method's correction",
    "local_fdr": "Probability that the edge is null, with one prior for all edges",
    "subnetwork_fdr": "The same, with separate priors inside and outside subnetworks",
    "n_missing": "Observations that lack the edge",
    "weight": "The edge's weight, -ln p",
    "reason": "Why it was left out",
    "round_1": "The largest score of each permutation, in the round that tested subnetwork 1",
    "network_1": "One network of the pair",
    "network_2": "The other, which is the same for the edges within a network",
    "part": "All the subnetwork's edges, or those that are higher or lower",
    "group": "A level of the tested term, or a tested number one SD below or above its mean, "
    "within its range",
    "reference": "The group that it is compared with",
    "check": "What the finding was checked against",
    "n": "Number of people",
    "holds": "Whether at least half of the effect is left; n/a where that says nothing",
    "block": "The site or other block that was held out",
    "p_heterogeneity": "Cochran's test that the effect is the same in every block",
    "pattern": "Held-out score of the whole pattern of edges, less the covariates",
    "term": "The tested term",
    "extent": "none, focal or widespread",
    "signed_agreement": "Shared edges that go the same way less those that do not: from -1 to 1",
    "chance_agreement": "The signed agreement of regions drawn at random",
    "discovery": "The chance that a new study of n people finds an effect afresh",
    "confirmation": "The chance that it confirms this finding, in a one-sided test of its score",
}
_SET_TEST = "Summed evidence of its edges, in standard deviations of its null"
BY_TABLE = {
    "regiontests": {
        "statistic": _SET_TEST,
        "p_value": "Corrected over all regions, and never below the overall p-value",
    },
    "systems": {
        "statistic": _SET_TEST,
        "p_value": "Corrected over all pairs of networks",
        "effect": "The effect on the edges' mean, in Pearson's r where the values are "
        "correlations: a difference, the change for one SD, or in an F test the range of the means",
    },
    "contrasts": {"p_value": "The method's p-value for this pair, corrected over the pairs"},
    "terms": {"p_value": "Corrected for the whole search and for all the terms"},
    "means": {"mean": "Adjusted for the covariates; in Pearson's r where values are correlations"},
    "sample": {"p_value": "Of the variable's relation to the tested term, uncorrected"},
    "confirmation": {"p_value": "One-sided, and corrected for the number of subnetworks"},
}
"""The columns whose meaning depends on their table."""
