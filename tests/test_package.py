import ast
import inspect
import os
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from datasets import contents, matrix, write_run

import glen_bids
from glen_bids import __version__

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"interfaces"},
    {"cli"},
    {"workflows"},
    {"simulation"},
    {"report"},
    {"plotting"},
    {"wording", "writers"},
    {"readers"},
    {"analysis"},
    {"connectome", "inference"},
    {"passes", "study"},
    {"atlas", "matrices", "names", "options", "palette", "workers"},
    {"storage"},
    {"arrays", "columns", "errors"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


@pytest.mark.parametrize("part", sorted(DEPTH))
def test_imports_point_down(part):
    files = [*ROOT.glob(f"glen_bids/{part}/**/*.py"), *ROOT.glob(f"glen_bids/{part}.py")]
    names = {name for path in files for name in imported(path)}
    ours = {name.split(".")[1] for name in names if name.startswith("glen_bids.")} & set(DEPTH)
    assert files
    assert all(DEPTH[other] > DEPTH[part] for other in ours - {part})
    if part == "inference":
        assert not {name.split(".")[0] for name in names} & {"pathlib", "nibabel", "nilearn"}
        assert "names" not in ours
        assert all(".atlas.join" in name for name in names if name.startswith("glen_bids.atlas"))


def test_no_module_is_in_an_import_cycle():
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.glob("glen_bids/**/[!_]*.py")
    }
    graph = {
        module: {part for name in imported(path) for part in (name, name.rpartition(".")[0])}
        for module, path in files.items()
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(files)


@pytest.mark.parametrize("module", ["bids_app", "tools"])
def test_help_loads_no_scientific_library(module):
    code = f"import sys, glen_bids.cli.{module} as command\n"
    code += "print(command.build_parser().format_help(), *sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "usage:" in printed
    assert not {"numpy", "pandas", "rich"} & set(printed)


def test_the_wheel_works_outside_the_checkout(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    for source, packed in (("glen_bids", "glen_bids"), ("atlases", "glen_bids/atlases")):
        files = contents(ROOT / source).items()
        wanted = {name: held for name, held in files if "__pycache__" not in name}
        assert contents(tmp_path / "site" / packed).items() >= wanted.items()
    # One run needs the atlas and the page's templates, and no kernel has to be compiled again.
    write_run(tmp_path / "in")
    code = "import glen_bids as g; print(g.__file__); g.participant('in', 'out')"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True
    )
    assert printed.startswith(str(tmp_path / "site"))
    assert matrix(tmp_path / "out").shape == (90, 90)
    assert (tmp_path / "out/sub-01.html").exists()


@pytest.mark.parametrize("name", ["CITATION.cff", "Dockerfile", "CHANGELOG.md"])
def test_the_version_is_current(name):
    assert __version__ in (ROOT / name).read_text("utf-8")


def test_every_public_signature_can_be_inspected():
    """An annotation that names something imported only for type checking would raise."""
    public = [
        getattr(home, name) for home in (glen_bids, glen_bids.plotting) for name in home.__all__
    ]
    methods = [each for kind in filter(inspect.isclass, public) for each in vars(kind).values()]
    signatures = list(map(inspect.signature, filter(inspect.isfunction, public + methods)))
    assert len(signatures) > 20
