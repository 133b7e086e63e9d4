"""Random numbers for a user who gives no seed."""

import os
import subprocess
import sys

import pytest


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_unseeded_numbers_differ_from_call_to_call_and_in_a_forked_child():
    script = """if True:
        import os
        from sepset.core.checks import generator
        print(generator(None).random(), flush=True)
        if os.fork():
            os.wait()
        print(generator(None).random(), flush=True)
    """
    assert len(set(subprocess.check_output([sys.executable, "-c", script]).split())) == 3
