"""Fill in page templates. Whatever comes from a user's files is escaped."""

import base64
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from glen_bids import __version__

_MEDIA = {"png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}
_TEMPLATES = Environment(
    loader=PackageLoader("glen_bids.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: Any) -> str:
    """Return a filled-in template."""
    return _TEMPLATES.get_template(template).render(version=__version__, inline=inline, **values)


def inline(content: bytes, kind: str) -> str:
    """Return a png, svg or pdf file as an address that needs no file or network."""
    return f"data:{_MEDIA[kind]};base64,{base64.b64encode(content).decode()}"
