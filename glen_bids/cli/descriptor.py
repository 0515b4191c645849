"""The Boutiques descriptor of `glen-bids`. Run this module to print it."""

import json
from typing import Any

from glen_bids import __version__
from glen_bids.cli.bids_app import build_parser
from glen_bids.options import commands, data
from glen_bids.options.schema import Option, options_of

_TYPES = {"Path": "File", "bool": "Flag", "float": "Number", "int": "Number", "str": "String"}


def descriptor() -> dict[str, Any]:
    """Describe the command from its options."""
    inputs = [
        _named("bids_dir", commands.LOCATIONS["bids_dir"], "File"),
        _named("output_dir", commands.LOCATIONS["output_dir"], "String"),
        _named("analysis_level", commands.LOCATIONS["analysis_level"], "String")
        | {"value-choices": list(commands.LEVELS)},
        *map(_input, options_of(commands.BIDS_APP)),
    ]
    outputs = {
        "derivatives": ("The derivative dataset", "[OUTPUT_DIR]", False),
        "analyses": ("A folder for each analysis, with its report", "[OUTPUT_DIR]/group", True),
    }
    return {
        "name": "glen_bids",
        "description": build_parser().description,
        "author": "The glen_bids developers",
        "tool-version": __version__,
        "schema-version": "0.5",
        "container-image": {"type": "docker", "image": f"glen_bids:{__version__}"},
        "command-line": " ".join(["glen-bids", *(each["value-key"] for each in inputs)]),
        "inputs": inputs,
        "output-files": [
            {"id": key, "name": name, "path-template": path, "optional": optional}
            for key, (name, path, optional) in outputs.items()
        ],
        "tags": {"domain": ["neuroimaging", "fmri", "connectome"], "application-type": "bids"},
    }


def _named(name: str, description: str, kind: str) -> dict[str, Any]:
    return {
        "id": name,
        "name": name.replace("_", " "),
        "description": description,
        "type": kind,
        "value-key": f"[{name.upper()}]",
    }


def _input(option: Option) -> dict[str, Any]:
    entry = _named(option.name, option.help_text, _TYPES[option.kind.__name__])
    entry |= {"command-line-flag": option.flag, "optional": True}
    # Boutiques passes each default as a flag, and the group level applies any limit that it gets.
    is_limit = hasattr(data.Limits, option.name)
    if option.kind is not bool and option.default not in (None, ()) and not is_limit:
        entry["default-value"] = option.default
    if option.kind is int:
        entry["integer"] = True
    if option.choices:
        entry["value-choices"] = list(option.choices)
    if option.limits:
        entry["minimum"], entry["maximum"] = option.limits
    if option.count and not option.repeated:  # Boutiques gives each flag once.
        entry["list"] = True
    if isinstance(option.count, int):
        entry["min-list-entries"] = entry["max-list-entries"] = option.count
    return entry


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=2))
