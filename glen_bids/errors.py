"""The error that every layer raises for input that the user can put right."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the fix."""


@contextmanager
def without_advice(*flags: str) -> Iterator[None]:
    """Drop from an error the sentences that advise flags which the running command lacks."""
    try:
        yield
    except InputError as error:
        sentences = re.split(r"(?<=\.) ", str(error))
        kept = [each for each in sentences if not any(flag in each for flag in flags)]
        raise InputError(" ".join(kept)) from None


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, counting those past the first few."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
