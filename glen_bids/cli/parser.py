"""Flags from the option definitions."""

import argparse
from collections.abc import Iterable
from typing import Any

from glen_bids import __version__
from glen_bids.options.schema import Option, Options


def new_parser(name: str, description: str) -> argparse.ArgumentParser:
    """Start a command's parser."""
    parser = argparse.ArgumentParser(name, description=description)
    parser.add_argument("--version", action="version", version=f"glen_bids {__version__}")
    return parser


def add_options(parser: argparse.ArgumentParser, groups: Iterable[type[Options]]) -> None:
    """Add a section of flags for each group. Each flag also takes underscores."""
    for group in groups:
        section = parser.add_argument_group(group.title())
        for option in group.describe():
            shape: dict[str, Any] = _shape(option) | {"dest": option.name}
            flags = (option.flag, *option.aliases)
            section.add_argument(*flags, help=option.help_text.replace("%", "%%"), **shape)
            if others := [f"--{flag[2:].replace('-', '_')}" for flag in flags if "-" in flag[2:]]:
                section.add_argument(*others, help=argparse.SUPPRESS, **shape)


def placeholder(option: Option) -> str | tuple[str, ...]:
    """Return what stands for an option's value in the help."""
    if option.choices:
        return "{" + ",".join(option.choices) + "}"
    usual = {"Path": "FILE", "int": "N", "float": "X"}
    return option.metavar or usual.get(option.kind.__name__, "NAME")


def _shape(option: Option) -> dict[str, Any]:
    if option.kind is bool:
        return {"action": "store_true"}
    return {
        "type": option.kind,
        "nargs": 1 if option.repeated else option.count,
        "action": "extend" if option.count == "+" else "store",
        "choices": option.choices or None,
        "metavar": placeholder(option),
    }
