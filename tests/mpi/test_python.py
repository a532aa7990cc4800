"""treadle.mpi, on three ranks of this machine."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest


def test_three_ranks_agree_with_numpy(root, build):
    if not (build / "python/treadle/_mpi.abi3.so").exists() or not shutil.which("mpiexec"):
        pytest.skip("MPI is missing")
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("mpi4py is missing")
    lines = (root / "tests/mpi/environment.txt").read_text().splitlines()
    settings = dict(line.split("=") for line in lines if not line.startswith("#"))
    # Under `-m mpi4py`, an exception on one rank ends them all.
    command = ["mpiexec", "-n", "3", sys.executable, "-m", "mpi4py", root / "tests/mpi/ranks.py"]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("passed") == 3
