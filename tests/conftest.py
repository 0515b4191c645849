import fcntl
import os
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from glen_bids.cli import tools
from glen_bids.readers import templateflow

os.environ["NIPYPE_NO_ET"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def templateflow_stays_local(tmp_path_factory):
    """Give TemplateFlow a folder of its own, and a closed loopback port in place of its host."""
    real = templateflow._client
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def client():
            made = real()
            made.cache.config.s3_root = f"http://127.0.0.1:{closed.getsockname()[1]}"
            return made

        patch.setenv("TEMPLATEFLOW_HOME", str(tmp_path_factory.mktemp("templateflow")))
        patch.setenv("TEMPLATEFLOW_USE_DATALAD", "off")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr(templateflow, "_client", client)
        yield


@pytest.fixture(scope="session")
def data():
    if "GLEN_TEST_DATA" not in os.environ:
        pytest.skip("GLEN_TEST_DATA does not name the folder of real data")
    return Path(os.environ["GLEN_TEST_DATA"])


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder. The first worker that needs it makes it, and the others wait."""
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "shared"
    shared.mkdir(exist_ok=True)
    with (shared / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (shared / "made").exists():
            assert tools.main(["demo", str(shared / "demo")]) == 0
            (shared / "made").touch()
    return shared / "demo"
