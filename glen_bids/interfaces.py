"""nipype interfaces for both levels, and a workflow that joins them."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

try:
    from nipype import IdentityInterface, MapNode, Node, Workflow, config
    from nipype.interfaces import base
    from nipype.utils.misc import flatten
except ImportError:
    raise ImportError("The interfaces need nipype. Install it with: pip install nipype") from None

from glen_bids.errors import InputError
from glen_bids.options import commands, data
from glen_bids.options.schema import Option, Options, options_of, refuse_unknown
from glen_bids.readers import atlases, fmriprep
from glen_bids.readers.label_images import table_beside
from glen_bids.readers.text import read_json
from glen_bids.workflows import bids_app
from glen_bids.workflows.derivatives import find_table
from glen_bids.writers.files import as_json, commit
from glen_bids.writers.record import FOLDER, Record

__all__ = ["GlenGroup", "GlenParticipant", "init_glen_wf"]

_USUAL_POLL_SECONDS, _LOCAL_POLL_SECONDS = 2, 0.05


def _trait(option: Option) -> Any:
    traits = base.traits
    about = {"desc": option.help_text, "nohash": hasattr(data.Resources, option.name)}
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

    def split(self) -> tuple[Path, Path, dict[str, Any]]:
        """Return the two folders, and the options that are set."""
        given = self.get_traitsfree()
        given.pop("after", None)
        return Path(given.pop("bids_dir")), Path(given.pop("output_dir")), given

    def watched(self) -> Iterable[Path]:
        """List the files that a level reads from its folders."""
        raise NotImplementedError

    def get_hashval(self, hash_method: str | None = None) -> tuple[Any, str]:
        """Hash those files too: nipype knows a folder by name only, and would serve old results."""
        inputs, digest = super().get_hashval(hash_method)
        stamps = []
        with suppress(InputError, KeyError):  # Running the level will name what is wrong.
            for path in sorted(self.watched()):
                if path.is_file():
                    stamps.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
        files = hashlib.sha256(repr((digest, stamps)).encode()).hexdigest()[:32]
        return [*inputs, ("watched_files", files)], files


def _with_options(groups: Iterable[type[Options]]) -> Any:
    return type(
        "_WithOptions", (_Inputs,), {each.name: _trait(each) for each in options_of(groups)}
    )


class _Level(base.SimpleInterface):
    """A level whose cached result stands only while the files that it wrote are all there."""

    def _receipt(self) -> Path:
        digest = self.inputs.get_hashval()[1]
        return Path(self.inputs.output_dir) / FOLDER / f"nipype-{digest}.json"

    @property
    def always_run(self) -> bool:
        """Tell nipype to run again if an output has been deleted, which its cache does not see."""
        if not base.isdefined(self.inputs.output_dir):
            return True
        files = read_json(self._receipt()).get("files")
        return files is None or not all(Path(name).exists() for name in files)

    def _keep_receipt(self, files: Iterable[Path]) -> None:
        commit({self._receipt(): as_json({"files": sorted(set(files))})})


def _subjects(bids_dir: Path, labels: Any) -> list[Path]:
    root = fmriprep.find_root(bids_dir)
    asked = tuple(flatten(labels or []))  # A MapNode nests them.
    return [root / name for name in fmriprep.find_subjects(root, asked)]


def _images(bids_dir: Path, options: dict[str, Any]) -> list[Path]:
    """List what the participant level reads: the runs' files, and the user's atlases."""
    subjects = _subjects(bids_dir, options.get("participant_label"))
    own = [Path(spec) for spec in options.get("atlas", ()) if atlases.is_file(spec)]
    inherited = subjects[0].parent.glob("*bold.json") if subjects else []
    runs = [path for folder in subjects for path in fmriprep.functional_files(folder)]
    return [*runs, *inherited, *own, *filter(None, map(table_beside, own))]


class _ParticipantInputs(_with_options(commands.PARTICIPANT)):  # type: ignore[misc]
    def watched(self) -> Iterable[Path]:
        bids_dir, _, options = self.split()
        return _images(bids_dir, options)


class _ParticipantOutputs(base.TraitedSpec):
    output_dir = base.Directory(exists=True, desc="The derivatives.")
    timeseries = base.traits.List(base.File(exists=True), desc="Each run's region time series.")
    matrices = base.traits.List(base.File(exists=True), desc="Each run's matrix, and the combined.")
    reports = base.traits.List(base.File(exists=True), desc="Each subject's page.")


class GlenParticipant(_Level):
    """Make connectivity matrices from fMRIPrep's output. Fails if any run does."""

    input_spec = _ParticipantInputs
    output_spec = _ParticipantOutputs

    def _run_interface(self, runtime: Any) -> Any:
        bids_dir, output, options = self.inputs.split()
        files = sorted(
            path
            for each in bids_app.participant(bids_dir, output, **options)
            for path in each.files
        )
        subjects = [path.stem for path in files if path.suffix == ".html"]
        self._keep_receipt(path for name in subjects for path in Record(output, name).read())
        written = list(dict.fromkeys(map(str, files)))
        endings = {"timeseries": "_timeseries.tsv", "matrices": "_relmat.tsv", "reports": ".html"}
        for name, ending in endings.items():
            self._results[name] = [path for path in written if path.endswith(ending)]
        self._results["output_dir"] = str(output)
        return runtime


class _GroupInputs(_with_options(commands.GROUP)):  # type: ignore[misc]
    after = base.traits.Any(nohash=True, desc="Connect any output here to wait for its node.")

    def watched(self) -> Iterable[Path]:
        source, output, options = self.split()
        table = Path(options.get("participants") or find_table(source))
        roots = (source, output, source / "xcp_d", *source.glob("derivatives/*"))
        subjects = [folder for root in roots for folder in root.glob("sub-*")]
        files = [path for folder in subjects for path in fmriprep.functional_files(folder)]
        return [
            table,
            table.with_suffix(".json"),
            *table.parent.glob("sub-*/*_sessions.tsv"),
            *files,
        ]


class _GroupOutputs(base.TraitedSpec):
    subnetworks = base.OutputMultiObject(base.File(exists=True), desc="The table of subnetworks.")
    regions = base.OutputMultiObject(base.File(exists=True), desc="The table of their regions.")
    edges = base.OutputMultiObject(base.File(exists=True), desc="The table of their edges.")
    report = base.OutputMultiObject(base.File(exists=True), desc="The report.")
    overlays = base.traits.List(base.File(exists=True), desc="NIfTI, GIfTI and CIFTI overlays.")


class GlenGroup(_Level):
    """Test the matrices. With several atlases, each output is a list."""

    input_spec = _GroupInputs
    output_spec = _GroupOutputs

    def _run_interface(self, runtime: Any) -> Any:
        bids_dir, output, options = self.inputs.split()
        finished = bids_app.group_level(bids_dir, output, options, bids_app.workers_for(options))
        self._keep_receipt(files := [path for each in finished for path in each.files])
        written = list(map(str, files))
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
        labels = self.inputs.get_traitsfree().get("participant_label")
        folders = _subjects(Path(self.inputs.bids_dir), labels)
        self._results["subjects"] = [folder.name for folder in folders]
        return runtime


class _Workflow(Workflow):
    """A workflow that starts local jobs at once, as a subject can take less than nipype's poll."""

    def run(self, plugin: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Poll often under MultiProc, unless told otherwise. That would burden a scheduler."""
        execution, key = self.config["execution"], "poll_sleep_duration"
        if (plugin or config.get("execution", "plugin")) != "MultiProc" or float(
            execution[key]
        ) != _USUAL_POLL_SECONDS:
            return super().run(plugin, *args, **kwargs)
        execution[key] = _LOCAL_POLL_SECONDS
        try:
            return super().run(plugin, *args, **kwargs)
        finally:
            self.config["execution"][key] = _USUAL_POLL_SECONDS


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

    workflow = _Workflow(name)
    for node in (subjects, participant, group):
        workflow.connect(inputnode, "bids_dir", node, "bids_dir")
    workflow.connect(subjects, "subjects", participant, "participant_label")
    workflow.connect(participant, "matrices", group, "after")
    workflow.connect([(group, outputnode, [(field, field) for field in fields])])
    return workflow
