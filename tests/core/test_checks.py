"""Sizes in messages, and random numbers for a user who gives no seed."""

import os
import subprocess
import sys

import pytest

from sepset.core.checks import in_bytes


def test_a_size_has_the_unit_that_suits_it():
    sizes = [1, 208, 2080, 2.5e6, 4e12]
    assert list(map(in_bytes, sizes)) == ["1 byte", "208 bytes", "2.08 kB", "2.5 MB", "4,000 GB"]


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
