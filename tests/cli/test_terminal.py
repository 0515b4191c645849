import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("size", [1, 100_000])
def test_a_reader_that_stops_early_causes_no_message(size):
    code = f"from glen_bids.cli.terminal import guarded; guarded(lambda: print('x' * {size}))"
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-c", code], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""
