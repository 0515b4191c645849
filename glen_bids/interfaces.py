"""nipype interfaces for both levels, and a workflow that joins them."""

import hashlib
import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

try:
    from nipype import IdentityInterface, MapNode, Node, Workflow
    from nipype.interfaces import base
    from nipype.utils.misc import flatten
except ImportError:
    raise ImportError("The interfaces need nipype. Install it with: pip install nipype") from None

from glen_bids.cli import bids_app, terminal
from glen_bids.cli.parser import help_text
from glen_bids.errors import InputError, listing
from glen_bids.options import commands, data
from glen_bids.options.schema import Option, Options, options_of, refuse_unknown
from glen_bids.readers import fmriprep
from glen_bids.workflows.derivatives import find_table

__all__ = ["GlenGroup", "GlenParticipant", "init_glen_wf"]


def _trait(option: Option) -> Any:
    traits = base.traits
    about = {"desc": help_text(option), "nohash": hasattr(data.Resources, option.name)}
    if option.kind is Path:
        return base.File(exists=True, resolve=True, **about)
    if option.choices:
        return traits.Enum(*option.choices, **about)
    kind = {bool: traits.Bool, int: traits.Int, float: traits.Float, str: traits.Str}[option.kind]
    if option.count == "+":
        return base.InputMultiObject(kind(), **about)
    if option.count:
        return traits.List(kind(), minlen=option.count, maxlen=option.count, **about)
    return kind(**about)


class _Inputs(base.BaseInterfaceInputSpec):
    bids_dir = base.Directory(
        exists=True, resolve=True, mandatory=True, desc=commands.LOCATIONS["bids_dir"]
    )
    output_dir = base.Directory(resolve=True, mandatory=True, desc=commands.LOCATIONS["output_dir"])

    def values(self) -> dict[str, Any]:
        """Return the inputs that are set, as the command's parser would."""
        given = self.get_traitsfree()
        paths = ["bids_dir", "output_dir"]
        paths += [each.name for each in options_of(commands.BIDS_APP) if each.kind is Path]
        return {name: Path(value) if name in paths else value for name, value in given.items()}

    def watched(self, values: dict[str, Any]) -> Iterable[Path]:
        """List the files that a level reads from its folders."""
        raise NotImplementedError

    def get_hashval(self, hash_method: str | None = None) -> tuple[Any, str]:
        """Hash those files too: nipype knows a folder by name only, and would serve old results."""
        inputs, digest = super().get_hashval(hash_method)
        stamps = []
        with suppress(InputError, KeyError):  # Running the level will name what is wrong.
            for path in sorted(self.watched(self.values())):
                if path.is_file():
                    stamps.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
        files = hashlib.sha256(repr((digest, stamps)).encode()).hexdigest()[:32]
        return [*inputs, ("watched_files", files)], files


def _with_options(groups: Iterable[type[Options]]) -> Any:
    return type(
        "_WithOptions", (_Inputs,), {each.name: _trait(each) for each in options_of(groups)}
    )


def _subjects(values: dict[str, Any]) -> list[Path]:
    root = fmriprep.find_root(values["bids_dir"])
    labels = tuple(flatten(values.get("participant_label", [])))  # A MapNode nests them.
    return [root / name for name in fmriprep.find_subjects(root, labels)]


class _ParticipantInputs(_with_options(commands.PARTICIPANT)):  # type: ignore[misc]
    def watched(self, values: dict[str, Any]) -> Iterable[Path]:
        runs = [path for folder in _subjects(values) for path in folder.glob("**/func/*")]
        return [*runs, *map(Path, values.get("atlas", ()))]


class _ParticipantOutputs(base.TraitedSpec):
    output_dir = base.Directory(exists=True, desc="The derivatives.")
    timeseries = base.traits.List(base.File(exists=True), desc="Each run's region time series.")
    matrices = base.traits.List(base.File(exists=True), desc="Each run's matrix, and the combined.")
    reports = base.traits.List(base.File(exists=True), desc="Each subject's page.")


class GlenParticipant(base.SimpleInterface):
    """Make connectivity matrices from fMRIPrep's output. Fails if any run does."""

    input_spec = _ParticipantInputs
    output_spec = _ParticipantOutputs

    def _run_interface(self, runtime: Any) -> Any:
        values = self.inputs.values()
        outcomes = bids_app.participant(values)
        if terminal.show_outcomes(outcomes):
            failed = (f"{each.run}: {each.reason}" for each in outcomes if each.status == "failed")
            raise InputError(f"Some runs failed. {listing(failed)}")
        written = sorted({str(path) for each in outcomes for path in each.files})
        endings = {"timeseries": "_timeseries.tsv", "matrices": "_relmat.tsv", "reports": ".html"}
        for name, ending in endings.items():
            self._results[name] = [path for path in written if path.endswith(ending)]
        self._results["output_dir"] = str(values["output_dir"])
        return runtime


class _GroupInputs(_with_options(commands.GROUP)):  # type: ignore[misc]
    after = base.traits.Any(nohash=True, desc="Connect any output here to wait for its node.")

    def watched(self, values: dict[str, Any]) -> Iterable[Path]:
        source, output = values["bids_dir"], values["output_dir"]
        table = values.get("participants") or find_table(source)
        roots = (source, output, *source.glob("derivatives/*"))
        matrices = [path for root in roots for path in root.glob("sub-*/**/func/*mat.*")]
        return [table, *table.parent.glob("sub-*/*_sessions.tsv"), *matrices]


class _GroupOutputs(base.TraitedSpec):
    subnetworks = base.OutputMultiObject(base.File(exists=True), desc="The table of subnetworks.")
    regions = base.OutputMultiObject(base.File(exists=True), desc="The table of their regions.")
    edges = base.OutputMultiObject(base.File(exists=True), desc="The table of their edges.")
    report = base.OutputMultiObject(base.File(exists=True), desc="The report.")
    overlays = base.traits.List(base.File(exists=True), desc="NIfTI, GIfTI and CIFTI overlays.")


class GlenGroup(base.SimpleInterface):
    """Test the matrices. With several atlases, each output is a list."""

    input_spec = _GroupInputs
    output_spec = _GroupOutputs

    def _run_interface(self, runtime: Any) -> Any:
        values = self.inputs.values()
        flags = [word for group in commands.GROUP for word in group.pick(values).arguments()]
        words = ["glen-bids", str(values["bids_dir"]), str(values["output_dir"]), "group", *flags]
        finished = bids_app.group(values, shlex.join(words))
        written = [str(path) for each in finished for path in each.files]
        for name in ("subnetworks", "regions", "edges", "report"):
            own = [path for path in written if path.endswith((f"_{name}.tsv", f"_{name}.html"))]
            self._results[name] = own or base.Undefined
        images = (".nii", ".nii.gz", ".gii")
        self._results["overlays"] = [path for path in written if path.endswith(images)]
        return runtime


class _SubjectsInputs(base.BaseInterfaceInputSpec):
    bids_dir = base.Directory(exists=True, mandatory=True)
    participant_label = base.InputMultiObject(base.traits.Str())


class _SubjectsOutputs(base.TraitedSpec):
    subjects = base.traits.List(base.traits.Str())


class _ListSubjects(base.SimpleInterface):
    input_spec = _SubjectsInputs
    output_spec = _SubjectsOutputs
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        values = self.inputs.get_traitsfree() | {"bids_dir": Path(self.inputs.bids_dir)}
        self._results["subjects"] = [folder.name for folder in _subjects(values)]
        return runtime


def init_glen_wf(
    bids_dir: str | Path | None, output_dir: str | Path, name: str = "glen_wf", **options: Any
) -> Workflow:
    """Return a workflow with a job for each subject, joined into the group level.

    ``options`` are inputs of either interface; ``nprocs`` is for the group level, 1 unless told.
    Give None for ``bids_dir`` to connect ``inputnode.bids_dir`` to an earlier node instead.
    ``outputnode`` has the outputs of `GlenGroup`.
    """
    refuse_unknown(options, commands.BIDS_APP)
    cores, labels = options.pop("nprocs", 1), options.get("participant_label", base.Undefined)

    def inputs(groups: Iterable[type[Options]]) -> dict[str, Any]:
        own = {each.name: options[each.name] for each in options_of(groups) if each.name in options}
        return own | {"output_dir": str(output_dir)}

    inputnode = Node(IdentityInterface(["bids_dir"]), "inputnode")
    if bids_dir is not None:
        inputnode.inputs.bids_dir = str(Path(bids_dir).absolute())
    subjects = Node(
        _ListSubjects(participant_label=labels), "subjects", run_without_submitting=True
    )
    each = GlenParticipant(nprocs=1, **inputs(commands.PARTICIPANT))
    participant = MapNode(each, "participant_label", "participant")
    group = Node(GlenGroup(nprocs=cores, **inputs(commands.GROUP)), "group", n_procs=cores)
    fields = list(_GroupOutputs().get())
    outputnode = Node(IdentityInterface(fields), "outputnode")

    workflow = Workflow(name)
    for node in (subjects, participant, group):
        workflow.connect(inputnode, "bids_dir", node, "bids_dir")
    workflow.connect(subjects, "subjects", participant, "participant_label")
    workflow.connect(participant, "matrices", group, "after")
    workflow.connect([(group, outputnode, [(field, field) for field in fields])])
    return workflow
