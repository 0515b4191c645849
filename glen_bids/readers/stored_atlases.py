"""The atlas of a derivative dataset's matrices, from wherever that dataset keeps it."""

import re
from dataclasses import replace
from pathlib import Path

from glen_bids import names
from glen_bids.atlas.regions import Atlas
from glen_bids.readers import atlases, templateflow
from glen_bids.readers.label_images import table_beside
from glen_bids.readers.text import read_json

_FOLDERS = (
    "tpl-*/anat",  # Ours.
    "sourcedata/atlases/tpl-*",  # XCP-D 26, in a folder for each cohort where there are any.
    "sourcedata/atlases/tpl-*/cohort-*",
    "sourcedata/atlases/atlas-*",
    "atlases/atlas-*",  # Earlier XCP-D, and before that the root.
    ".",
)
GIGA_SPACE = "MNI152NLin2009cAsym"


def stored_atlas(root: Path, name: str, entities: names.Entities) -> Atlas | None:
    """Load the atlas that a dataset keeps for matrices with these entities, if it does."""
    space = entities.get("space")
    cohort = (entities | names.parse_space(space or "")).get("cohort")
    for path in (
        each for folder in _FOLDERS for each in sorted(root.glob(f"{folder}/[!.]*_dseg.*"))
    ):
        own = names.parse(path.name)
        own_space = own.get("tpl", own.get("space"))
        if name not in (own.get("atlas"), own.get("seg")) or not atlases.is_file(path.name):
            continue
        elsewhere = space and own_space and not names.same_template(own_space, space)
        if elsewhere or own.get("cohort", cohort) != cohort:
            continue
        if "desc" in own and "seg" in own:  # An analysis's overlay.
            continue
        atlas = atlases.read_atlas(path, table_beside(path))
        description = read_json(root / f"atlas-{name}_description.json")
        notes = tuple(description.pop("Notes", ()))
        return replace(
            atlas,
            name=name,
            space=own_space or space,
            description=atlas.description | description,
            notes=notes,
        )
    return None


def templateflow_spec(name: str) -> str | None:
    """Return TemplateFlow's name for an atlas that giga_connectome took from there."""
    found = re.fullmatch(r"Schaefer2018(\d+Parcels\d+Networks)", name)
    return f"Schaefer2018:{found[1]}" if found else None


def atlas_at_hand(name: str, space: str | None) -> Atlas | None:
    """Load a TemplateFlow atlas without the network: whole if it is fetched, or else its names."""
    spec, space = templateflow_spec(name), space or GIGA_SPACE
    if not spec or not (path := templateflow.find_atlas(spec, space, "volume")):
        return None
    if templateflow.is_fetched(path):
        return replace(atlases.read_atlas(path), space=space)
    table = table_beside(path)
    return atlases.from_table(table, atlases.name_of(path)) if table else None
