"""Atlases and meshes from TemplateFlow. Its client is imported only for what is not here yet."""

import os
import warnings
from pathlib import Path
from typing import Any

from platformdirs import user_cache_dir

from glen_bids import names
from glen_bids.errors import InputError, listing
from glen_bids.names import Entities

FSAVERAGE = {
    "fsaverage4": ("3k", 2_562),
    "fsaverage5": ("10k", 10_242),
    "fsaverage6": ("41k", 40_962),
    "fsaverage": ("164k", 163_842),
}
"""The density and vertex count of each mesh. TemplateFlow keeps them all under fsaverage."""
_USUAL = {"Schaefer2018": "400Parcels7Networks"}
_ENDINGS = {"volume": "_dseg.nii.gz", "gifti": "_dseg.label.gii", "cifti": "_dseg.dlabel.nii"}
_QUERIES = {"res": "resolution", "den": "density", "seg": "segmentation"}


def home() -> Path:
    """Return TemplateFlow's folder, by its client's rule."""
    return Path(os.environ.get("TEMPLATEFLOW_HOME") or user_cache_dir("templateflow")).absolute()


def find_atlas(spec: str, space: str | None, kind: str | None) -> Path | None:
    """Return the image of 'Name' or 'Name:variant', which may not be fetched yet; None if unknown.

    Of several resolutions, one that is here already is preferred.
    """
    name, _, asked = spec.partition(":")
    listed = _listed(name, space, kind)
    chosen = _of_variant(listed, name, asked)
    if not any(map(is_fetched, chosen)):
        _list_everything()
        chosen = _of_variant(listed := _listed(name, space, kind), name, asked)
    if listed and not chosen:
        variants = sorted({f"{name}:{names.variant_of(each)}" for each in listed.values()})
        raise InputError(f"Name one of {listing(variants, 30)}.")
    needed = FSAVERAGE.get(space or "", ("", 0))[1]
    sizes = dict(FSAVERAGE.values())

    def preference(path: Path) -> tuple[bool, bool, bool, int, str]:
        size = sizes.get(listed[path].get("den", ""), 0)
        unusual = listed[path]["tpl"] != "MNI152NLin6Asym"
        return size < needed, not is_fetched(path), unusual, size, path.name

    return min(chosen, key=preference, default=None)


def _listed(name: str, space: str | None, kind: str | None) -> dict[Path, Entities]:
    template = "fsaverage" if space in FSAVERAGE else space or "*"
    endings = tuple(ending for key, ending in _ENDINGS.items() if kind in (None, key))
    return {
        path: entities
        for path in home().glob(f"tpl-{template}/tpl-*_atlas-*")
        if path.name.endswith(endings)
        and (entities := names.parse(path.name))["atlas"].casefold() == name.casefold()
        and entities.get("hemi") != "R"
    }


def _of_variant(listed: dict[Path, Entities], name: str, asked: str) -> list[Path]:
    variants = {path: names.variant_of(entities).casefold() for path, entities in listed.items()}
    if not asked and len(set(variants.values())) == 1:
        return list(listed)
    usual = {key.casefold(): value for key, value in _USUAL.items()}.get(name.casefold(), "")
    return [path for path, variant in variants.items() if variant == (asked or usual).casefold()]


def is_fetched(path: Path) -> bool:
    """Whether a file has its content. TemplateFlow keeps an empty file or a link for the rest."""
    return path.exists() and path.stat().st_size > 0


def _client() -> Any:
    with warnings.catch_warnings(action="ignore"):  # It announces that it is making its folder.
        from templateflow import TemplateFlowClient

    return TemplateFlowClient(home())


def _list_everything() -> None:
    """Have the client lay out the tables and empty files that it ships. This needs no network."""
    try:
        client = _client()
        if not client.cache.config.use_datalad and client.cache.config.autoupdate:
            client.cache.update(local=True, overwrite=False, silent=True)
    except OSError as error:
        if not home().is_dir():
            raise InputError(
                f"TemplateFlow's folder {home()} cannot be made ({error.strerror}). Set "
                "TEMPLATEFLOW_HOME to a folder that can be written to, or that holds the atlas."
            ) from None


def fetch(path: Path) -> None:
    """Download an image that is not here yet, with its other hemisphere."""
    sides = {path, path.with_name(path.name.replace("hemi-L", "hemi-R"))}
    if not (missing := [each for each in sides if not is_fetched(each)]):
        return
    entities = names.parse(path.name)
    template = entities.pop("tpl")
    query: dict[str, Any] = {
        _QUERIES.get(key, key): int(value) if key == "res" else value
        for key, value in entities.items()
        if key != "hemi"
    }
    try:
        _client().get(template, suffix="dseg", raise_empty=True, **query)
    except BaseException as error:
        for each in filter(is_fetched, missing):  # Half a download would pass for the atlas.
            each.write_bytes(b"")
        if not isinstance(error, Exception):  # The client's own errors have no common class.
            raise
        flags = " ".join(f"--{key} {value}" for key, value in query.items())
        raise InputError(
            f"{path} is not here and could not be fetched ({type(error).__name__}). On a machine "
            f"with a network, run: templateflow get {template} {flags} --suffix dseg. Then point "
            "TEMPLATEFLOW_HOME at that folder."
        ) from None


def fslr_midthickness() -> dict[str, Path]:
    """Return each hemisphere's 32k fsLR surface in MNI space, if both have been fetched."""
    found = {
        names.parse(path.name)["hemi"]: path
        for path in home().glob("tpl-fsLR/tpl-fsLR_*den-32k*_midthickness.surf.gii")
        if is_fetched(path)
    }
    return found if len(found) == 2 else {}
