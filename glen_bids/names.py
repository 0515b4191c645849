"""BIDS file names: taking them apart, and the one function that builds them."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

Entities = dict[str, str]

FORMAT_VERSION = 2
"""The version of the derivatives' layout, which every sidecar records."""
ACQUISITION = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "echo", "part")
"""The entities that tell one run from another."""
_ORDER = (
    *("tpl", *ACQUISITION, "hemi", "space", "cohort", "atlas", "seg", "res", "den"),
    *("model", "stat", "desc"),
)
SHORT = {
    **{"subject": "sub", "session": "ses", "acquisition": "acq", "ceagent": "ce"},
    **{"reconstruction": "rec", "direction": "dir", "resolution": "res", "density": "den"},
}
"""The key in a file name of each entity that filter files spell out."""
STATISTICS = {"pearson": "pearsoncorrelation", "partial": "partialcorrelation"}


def parse(name: str) -> Entities:
    """Return the entities of a file name. A label may hold a decimal point, as BIDS's may not.

    >>> parse("sub-01_desc-denoiseScrubbing.5+gsr_relmat.tsv")
    {'sub': '01', 'desc': 'denoiseScrubbing.5+gsr'}
    """
    return dict(re.findall(r"(?:^|_)([a-z]+)-([^_.]+(?:\.\d[^_.]*(?=_))?)", name))


def parse_space(text: str) -> Entities:
    """Take apart a space as fMRIPrep's --output-spaces or a file name spells it.

    >>> parse_space("MNIPediatricAsym:res-1:cohort-2"), parse_space("MNIInfant+3")["cohort"]
    ({'space': 'MNIPediatricAsym', 'res': '1', 'cohort': '2'}, '3')
    """
    return parse("space-" + text.replace(":", "_").replace("+", "_cohort-"))


def same_template(first: str, second: str) -> bool:
    """Whether two spellings of a space name one template, whatever its cohort or resolution."""
    return len({parse_space(text).get("space", "").casefold() for text in (first, second)}) == 1


def run_name(entities: Mapping[str, str], without: tuple[str, ...] = ()) -> str:
    """Join the entities that tell one run from another."""
    return build({key: entities.get(key) for key in ACQUISITION if key not in without})


def is_folder(name: str, key: str) -> bool:
    """Whether a folder is a subject's or a session's, and not a copy such as sub-01_old."""
    return bool(re.fullmatch(rf"{key}-[^_.\s]+", name))


def matches(entities: Mapping[str, str], filters: Mapping[str, Any]) -> bool:
    """Whether entities pass a filter, whose values are '*' or lists with None for absent.

    >>> matches({"res": "02", "space": "MNIInfant+3"}, {"resolution": [2], "cohort": ["3"]})
    True
    """
    own = {**entities, **parse_space(entities.get("space", ""))}

    def plain(value: object) -> object:
        return value if value is None else str(value).lstrip("0")

    def passes(value: str | None, allowed: Any) -> bool:
        return value is not None if allowed == "*" else plain(value) in map(plain, allowed)

    return all(passes(own.get(SHORT.get(key, key)), filters[key]) for key in filters)


def variant_of(entities: Mapping[str, str]) -> str:
    """Return what tells apart the TemplateFlow images of one atlas, besides their resolution.

    >>> variant_of({"atlas": "Schaefer2018", "seg": "7n", "scale": "400"})
    '400Parcels7Networks'
    """
    parts = [entities[key] for key in ("seg", "scale", "desc") if key in entities]
    # The same parcellation has one name for volumes and surfaces.
    return re.sub(r"^(\d+)n-(\d+)$", r"\2Parcels\1Networks", "-".join(parts))


def atlas_label(name: str, variant: str = "") -> str:
    """Return a short label for an atlas, with an x between numbers that would run together.

    >>> atlas_label("Schaefer2018_100Parcels_17Networks_order"), atlas_label("Lausanne2018", "3")
    ('Schaefer100x17', 'Lausanne2018x3')
    """
    text = f"{name}-{variant}"
    if found := re.match(r"(?i)schaefer2018[-_]?(\d+)Parcels_?(\d+)Networks(_order.*)?-?$", text):
        return f"Schaefer{found[1]}x{found[2]}"
    return label(re.sub(r"(?<=\d)-(?=\d)", "x", text).replace("-", "") if variant else name)


def build(entities: Mapping[str, str | None], ending: str = "", **more: str | None) -> str:
    """Join entities in their standard order, then a suffix with its extension."""
    merged = {**entities, **more}
    # A subject's files start with all the entities of their source, its resolution among them.
    late = ("atlas", "stat", "desc") if "sub" in merged else ()
    order = sorted(_ORDER, key=lambda key: key in late)
    parts = [f"{key}-{merged[key]}" for key in order if merged.get(key)]
    return "_".join([*parts, ending] if ending else parts)


def label(text: str) -> str:
    """Reduce any text to the letters and digits that a BIDS label may hold."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    first, *rest = re.findall("[A-Za-z0-9]+", plain) or ["unnamed"]
    return str(first + "".join(word[0].upper() + word[1:] for word in rest))[:48]


def bare(value: object, prefix: str) -> str:
    """Drop a prefix such as 'sub-', in any letter case."""
    return re.sub(rf"(?i)^{prefix}[-_]", "", str(value).strip())
