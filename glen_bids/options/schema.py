"""How an option is declared, listed and checked."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Self, get_args, get_origin

from glen_bids.errors import InputError, listing


@dataclass(frozen=True)
class Option:
    """One option, as the front ends need to know it.

    ``count`` is None for one value, "+" for a list, or the length of a fixed list. A ``repeated``
    list takes one value each time that its flag is given. ``aliases`` are other BIDS apps' flags.
    """

    name: str
    kind: type
    count: int | str | None
    default: Any
    help: str
    choices: Sequence[str] = ()
    limits: tuple[float, float] | None = None
    metavar: str | tuple[str, ...] | None = None
    aliases: tuple[str, ...] = ()
    repeated: bool = False

    @property
    def flag(self) -> str:
        """The spelling on the command line."""
        return "--" + self.name.replace("_", "-")

    @property
    def help_text(self) -> str:
        """The help, with the default."""
        stated = self.default not in (None, ()) and self.kind is not bool
        return f"{self.help} Default: {self.default}." if stated else self.help

    def as_tuple(self, value: Any) -> tuple[Any, ...]:
        """Return the values of a list option, of which one may be given alone."""
        items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
        values = tuple(str(item) if self.kind is str else item for item in items)
        if isinstance(self.count, int) and len(values) != self.count:
            raise InputError(f"{self.name} takes {self.count} values; got {value!r}.")
        return values

    def check(self, value: Any) -> None:
        """Refuse a value that is not allowed."""
        if self.choices and value not in self.choices:
            raise InputError(f"{self.name} must be one of {listing(self.choices)}; got {value!r}.")
        if self.limits:
            low, high = self.limits
            number, noun = (Integral, "whole number") if self.kind is int else (Real, "number")
            if not (isinstance(value, number) and low <= value <= high):  # type: ignore[operator]
                raise InputError(f"{self.name} must be a {noun} from {low} to {high}; got {value}.")


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare a field of an `Options` class. ``details`` are further fields of `Option`."""
    return field(default=default, metadata={"help": help, **details})


@dataclass(frozen=True)
class Options:
    """A frozen, checked group of options."""

    def __post_init__(self) -> None:
        for each in self.describe():
            value = getattr(self, each.name)
            if each.count:
                value = each.default if value is None else each.as_tuple(value)
                object.__setattr__(self, each.name, value)
            if value is not None or each.default is not None:
                for item in value if each.count else [value]:
                    each.check(item)

    @classmethod
    def title(cls) -> str:
        """Return the group's heading, which is its docstring."""
        return (cls.__doc__ or "").rstrip(".")

    @classmethod
    def describe(cls) -> list[Option]:
        """List the options, reading each one's type from its annotation."""
        described = []
        for each in fields(cls):
            kind: Any = each.type
            count: int | str | None = None
            if isinstance(kind, UnionType):
                kind = next(member for member in get_args(kind) if member is not NoneType)
            if get_origin(kind) is tuple:
                members = get_args(kind)
                kind, count = members[0], "+" if members[-1] is Ellipsis else len(members)
            described.append(Option(each.name, kind, count, each.default, **each.metadata))
        return described

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Build the group from those of the values that belong to it."""
        picked = {}
        for each in cls.describe():
            if (value := values.get(each.name)) is not None:
                picked[each.name] = Path(value) if each.kind is Path else value
        return cls(**picked)

    @classmethod
    def from_keywords(cls, **values: Any) -> Self:
        """Build the group, refusing a name that does not belong to it."""
        refuse_unknown(values, [cls])
        return cls.pick(values)

    def changed(self) -> list[tuple[Option, Any]]:
        """List the options that differ from their defaults, with their values."""
        values = [(each, getattr(self, each.name)) for each in self.describe()]
        return [(each, value) for each, value in values if value != each.default]

    def arguments(self) -> list[str]:
        """Return the command-line words that give these options."""
        words = []
        for each, value in self.changed():
            items = [] if each.kind is bool else value if each.count else [value]
            for given in [[item] for item in items] if each.repeated else [items]:
                words += [each.flag, *map(str, given)]
        return words

    def record(self) -> dict[str, Any]:
        """Return the values that are set, ready for a JSON sidecar."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            name: str(value) if isinstance(value, Path) else value
            for name, value in values.items()
            if value is not None
        }


def options_of(groups: Iterable[type[Options]]) -> list[Option]:
    """List the options of several groups."""
    return [each for group in groups for each in group.describe()]


def refuse_unknown(given: Iterable[str], groups: Iterable[type[Options]]) -> None:
    """Refuse a name that is in none of the groups."""
    known = [each.name for each in options_of(groups)]
    if unknown := sorted(set(given) - set(known)):
        raise InputError(f"Unknown option {listing(unknown)}. Known: {listing(known, 60)}.")


def takes_options[Function: Callable[..., Any]](
    *groups: type[Options], without: tuple[str, ...] = ()
) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` in its signature and in its docstring."""

    def decorate(function: Function) -> Function:
        own = inspect.signature(function, annotation_format=Format.FORWARDREF)
        named = [each for each in own.parameters.values() if each.kind is not each.VAR_KEYWORD]
        options = [each for each in options_of(groups) if each.name not in without]
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in options
        ]
        function.__signature__ = own.replace(parameters=named + keywords)  # type: ignore[attr-defined]
        lines = [f"{each.name}\n{_indented(each)}" for each in options]
        start, *rest = re.split(r"\n(?=\n(?:Returns|Examples)\n)", inspect.getdoc(function) or "")
        function.__doc__ = "\n".join([start, *lines, *rest])
        return function

    return decorate


def _indented(option: Option) -> str:
    choices = f" One of {', '.join(option.choices)}." if option.choices else ""
    return textwrap.indent(textwrap.fill(option.help + choices, 92), "    ")
