"""Every option shows in help() and in an editor, from its one definition."""

import inspect
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import glen_bids
from glen_bids.options import commands, keywords
from glen_bids.options.data import MatrixOptions, Reporting
from glen_bids.options.inference import Planning, Settings
from glen_bids.options.schema import options_of


def test_the_generated_keywords_are_current():
    made = subprocess.check_output([sys.executable, "-m", "glen_bids.options.generate"], text=True)
    assert made == Path(keywords.__file__).read_text("utf-8")


@pytest.mark.parametrize(
    ("function", "groups"),
    [
        (glen_bids.glen, [Settings, MatrixOptions]),
        (glen_bids.confirm, [Settings, MatrixOptions]),
        (glen_bids.power, [Planning, Settings, MatrixOptions]),
        (glen_bids.participant, commands.PARTICIPANT),
        (glen_bids.group, commands.GROUP),
        (glen_bids.Fit.test, [Settings]),
        (glen_bids.Result.save, [Reporting]),
        (glen_bids.Result.score, [MatrixOptions]),
    ],
)
def test_help_lists_every_option(function, groups):
    parameters, text = inspect.signature(function).parameters, pydoc.render_doc(function)
    for each in options_of(groups):
        assert each.name in parameters
        if each.name not in ("model", "test"):
            assert f"{each.name} : " in text or f"{each.name}\n" in text
            assert parameters[each.name].default == each.default


def test_every_exported_name_exists():
    assert all(getattr(glen_bids, name).__doc__ for name in glen_bids.__all__)
