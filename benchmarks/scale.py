"""Time and peak memory of whole commands, across sizes, methods, designs and formats."""

import os
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from cohorts import simulated
from harness import arguments, measured
from scipy.io import savemat

from glen_bids.options.methods import METHODS

FEW = "--n-permutations 1000"


def write_study(folder, n_nodes, n_people):
    """Write Fisher's z in which a sixth of the regions share a further signal in patients."""
    rng = np.random.default_rng([n_nodes, n_people])
    matrices = simulated(rng, n_nodes, n_people, 0.4 * (140 / n_people) ** 0.25)
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{k}" for k in range(n_people)],
            "group": np.resize(["control", "patient"], n_people),
            "age": rng.uniform(20, 70, n_people),
            "sex": rng.choice(["F", "M"], n_people),
            "site": rng.choice(list("abcd"), n_people),
            "mean_fd": rng.uniform(0.05, 0.4, n_people),
            "many_sites": rng.choice([f"s{k}" for k in range(20)], n_people),
            "iq": rng.normal(100, 15, n_people),
            "pair": np.arange(n_people) // 2,
        }
    )
    np.save(folder / "m.npy", matrices)
    table.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return matrices


def show(case, *command):
    took, size = measured(*command)
    print(f"{case:58}{took:7.2f} s {size:5.2f} GB", flush=True)


@contextmanager
def environment(**values):
    with patch.dict(os.environ, {name: str(value) for name, value in values.items()}):
        yield


def glen_test(folder, case, flags="", source="m.npy"):
    shutil.rmtree(folder / "out", ignore_errors=True)
    paths = folder / source, folder / "participants.tsv", folder / "out"
    show(case, "glen", "test", *paths, "--model", "group + age + sex", *shlex.split(flags))


def demo(folder, label):
    """Time the demo's group command with and without compiling, and a rerun that has no work."""
    folder = folder / label
    with environment(NUMBA_CACHE_DIR=folder / "cache"):
        show(f"{label}: glen demo, compilation included", "glen", "demo", folder / "first")
        show(f"{label}: glen demo", "glen", "demo", folder / "second")
        paths = folder / "second/fmriprep", folder / "second/glen"
        for _ in range(2):
            show(f"{label}: participant, nothing to do", "glen-bids", *paths, "participant")
            shutil.rmtree(paths[1] / "group")
            model = "--model", "diagnosis + age + sex"
            show(f"{label}: group, with its report", "glen-bids", *paths, "group", *model)


def start(folder, releases):
    show("glen-bids --help", "glen-bids", "--help")
    demo(folder, "now")
    for release in releases:
        with environment(PYTHONPATH=release):
            demo(folder, "release")
    paths = f"'{folder}/now/first/fmriprep', '{folder}/piped'"
    code = (
        f"from glen_bids.interfaces import init_glen_wf; w = init_glen_wf({paths}, nprocs=2, "
        f"model='diagnosis'); w.base_dir = '{folder}'; w.run('MultiProc', dict(n_procs=2))"
    )
    for case in ("nipype, both levels of the demo", "nipype, from its cache"):
        show(case, "python", "-c", code)


def usual(folder, _):
    matrices = write_study(folder, 90, 140)
    glen_test(folder, "(fills the cache of kernels)")
    for k, matrix in enumerate(np.tanh(matrices)):
        (own := folder / f"xcp/sub-{k}/func").mkdir(parents=True)
        np.savetxt(own / f"sub-{k}_task-rest_seg-AAL90_relmat.tsv", matrix, "%.8f", "\t")
    glen_test(folder, "90 regions x 140 people, defaults", "--atlas AAL90")
    print(f"  its report: {next(folder.glob('out/**/*.html')).stat().st_size / 1e6:.1f} MB")
    glen_test(folder, "  without the report", "--atlas AAL90 --no-report")
    flags = ["--model", "group + age + sex", "--participants", folder / "participants.tsv"]
    show("  glen-bids group", "glen-bids", folder / "xcp", folder / "group", "group", *flags)
    code = (
        f"import glen_bids, numpy, pandas; glen_bids.glen(numpy.load('{folder}/m.npy'), "
        f"pandas.read_table('{folder}/participants.tsv'), 'group + age + sex')"
    )
    show("  glen_bids.glen", "python", "-c", code)
    paths = folder / "m.npy", folder / "participants.tsv"
    show("  glen score", "glen", "score", folder / "out", paths[0], folder / "scored")
    show("  glen power", "glen", "power", *paths, folder / "planned", "--model", "group + age")
    cluster = "from distributed import LocalCluster; c = LocalCluster(dashboard_address=None); "
    remote = code.replace("sex')", "sex', scheduler=c.scheduler_address)")
    show("  glen_bids.glen on Dask, with starting it", "python", "-c", cluster + remote)
    variants = [f"--method {method}" for method in list(METHODS)[1:]] + [
        "--method paper --tune",
        "--method paper --organisation --nonrandomness",
        "--model 'site + age'",
        "--model 'group * age' --test group:age",
        "--model group --subject pair",
        "--blocks site",
        "--blocks many_sites",
        "--test group --test age --test iq",
        "--atlas AAL90 --regions default",
        "--edge-test wilcoxon",
        "--n-resamples 0",
        "--n-permutations 100000",
    ]
    for flags in variants:
        glen_test(folder, f"  {flags}", f"{flags} --no-report")
    (folder / "text").mkdir()
    for k, matrix in enumerate(matrices):
        np.savetxt(folder / f"text/sub-{k}.csv", matrix, delimiter=",")
        lost = np.random.default_rng(k).choice(90, 2)
        matrix[lost] = matrix[:, lost] = np.nan
    np.save(folder / "counts.npy", np.rint(np.expm1(8 * np.nan_to_num(matrices).clip(0))))
    savemat(folder / "m.mat", {"Mat": matrices.T})
    glen_test(folder, "  counts", "--no-report", "counts.npy")
    glen_test(folder, "  text files", "--no-report", "text")
    glen_test(folder, "  MATLAB, two regions lost in everyone", "--no-report", "m.mat")


def large(folder, releases):
    for n_nodes, n_people in ((316, 1000), (1000, 1000), (116, 4000), (116, 40_000)):
        write_study(folder, n_nodes, n_people)
        glen_test(folder, f"{n_nodes} regions x {n_people} people, 1,000 permutations", FEW)
        for release in releases:
            with environment(PYTHONPATH=release):
                glen_test(folder, "  the release", FEW)


def main():
    """Run the parts. --releases names an earlier release's source, to time beside this one."""
    parts = {"start": start, "usual": usual, "large": large}
    args = arguments(__doc__, 1, parts=parts, releases=())
    for part in args.parts:
        with tempfile.TemporaryDirectory() as name:
            parts[part](Path(name), args.releases)


if __name__ == "__main__":
    main()
