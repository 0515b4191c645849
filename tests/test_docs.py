"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from glen_bids.cli import bids_app, tools
from glen_bids.cli.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("page", ["tutorial", "python", "inputs", "clusters"])
def test_examples(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demo").symlink_to(demo)
    text, names = (ROOT / f"docs/{page}.md").read_text("utf-8"), {}
    blocks = re.findall(r"(<!-- needs .* -->\n)?```(sh|python)\n((?s:.*?))```", text)
    assert blocks
    for needs, language, code in blocks:
        if language == "python":
            compiled = compile(code, page, "exec")
            if not needs:
                exec(compiled, names)
            continue
        for command, *words in map(shlex.split, code.splitlines()):
            assert {"glen": tools, "glen-bids": bids_app}[command].main(words) == 0


def test_the_reference_page_is_current():
    assert (ROOT / "docs/commands.md").read_text("utf-8") == reference()


def test_ci_runs_the_readmes_test_command():
    readme = (ROOT / "README.md").read_text("utf-8")
    [command] = re.findall(r"^python3\.14 .*pytest$", readme, re.M)
    assert command in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [each.lower().replace(" ", "-") for each in headings]
