"""The network that each region belongs to, under a name that can stand in a sentence."""

import re

import pandas as pd

_PLAIN = {
    "viscent": "central visual",
    "visperi": "peripheral visual",
    "visual": "visual",
    "vis": "visual",
    "sommot": "somatomotor",
    "dorsattn": "dorsal attention",
    "salvenattn": "ventral attention",
    "salventattn": "ventral attention",
    "limbic": "limbic",
    "cont": "frontoparietal",
    "default": "default",
    "temppar": "temporoparietal",
}
"""The abbreviations of Schaefer et al. (2018)."""
_IN_NAME = r"(?i)^\d+Networks_[LR]H_([A-Z]+)"
NOT_CORTEX = {
    "cerebellum": "cereb(?!r)|vermis",
    "subcortex": "thal|caudate|putamen|pallid|amygdala|accumbens",
}


def plain_name(network: str) -> str:
    """Spell out one of Schaefer's abbreviations, and leave any other name as it is.

    >>> plain_name("SalVentAttn"), plain_name("ContB"), plain_name("Auditory")
    ('ventral attention', 'frontoparietal B', 'Auditory')
    """
    found = re.fullmatch(f"(?i:({'|'.join(_PLAIN)}))([A-C]?)", network)
    return f"{_PLAIN[found[1].casefold()]} {found[2]}".strip() if found else network


def with_networks(regions: pd.DataFrame) -> pd.DataFrame:
    """Fill in ``network`` from the table's own column, Schaefer's names or the lobes, if any."""
    in_name = regions["name"].str.extract(_IN_NAME)[0]
    offered = (regions.get("network"), in_name, regions.get("lobe"))
    networks = next((each for each in offered if each is not None and each.notna().any()), None)
    if networks is None:
        return regions.drop(columns="network", errors="ignore")
    networks = networks.astype(object).map(
        lambda name: plain_name(str(name).rstrip(".")), na_action="ignore"
    )
    spellings = networks.str.casefold()
    networks = networks.groupby(spellings).transform("first")  # One network, one spelling.
    for part, pattern in NOT_CORTEX.items():
        named = regions["name"].str.contains(pattern, case=False)
        networks = networks.mask(networks.isna() & named, part)
    return regions.assign(network=networks.fillna("other").astype(str))
