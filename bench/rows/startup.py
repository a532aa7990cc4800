"""Fixed costs: compiling, starting a process, and launching."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bench import binding, native, settings
from bench.peers import Call
from bench.row import Row
from bench.rows.axpy import Axpy
from bench.rows.interp import Interpolation

# The peers that compile at run time. torch.compile's first call takes too long to be a rival.
COMPILERS = ("numba", "jax", "taichi", "warp", "pocl")


def run_process(command: Sequence[str | Path], cache: Path) -> str:
    environment = os.environ | settings.cache_variables(cache)
    done = subprocess.run(
        command, env=environment, cwd=settings.ROOT, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip()[-300:] or f"exit status {done.returncode}")
    return done.stdout


def python_command(contender: str, which: str) -> list[str]:
    return [sys.executable, "-m", "bench.fresh_process", contender, which]


class ProcessRow(Row):
    """Each call starts a process, checks that process's answer, and returns its own time."""

    in_mean = False
    most_rounds = 5

    def time_process(self, contender: str) -> float:
        raise NotImplementedError

    def contenders(self) -> dict[str, Callable[[], Call | None]]:
        return {name: partial(partial, self.time_process, name) for name in ("treadle", *COMPILERS)}

    def bytes_moved(self) -> None:
        return None

    def check(self, call: Call) -> None:
        call()

    def time_turn(self, call: Call) -> float:
        return float(call())


class FirstCall(ProcessRow):
    name = "first-call"
    title = "First call of a small interpolation, with empty caches, imports left out"
    target = 3
    which = "first"

    def time_process(self, contender: str) -> float:
        with tempfile.TemporaryDirectory() as cache:
            printed = run_process(python_command(contender, self.which), Path(cache))
        return float(printed.split()[-1])


class LaterFirstCall(FirstCall):
    name = "first-call-later"
    title = "First call of a process's second small kernel, with empty caches"
    target = 10
    which = "later"


class ProcessStart(ProcessRow):
    name = "process-start"
    title = "Process start to a small interpolation's result, with warm caches"
    target = 5

    def time_process(self, contender: str) -> float:
        if contender == "treadle":
            return self.time_command()
        start = time.perf_counter()
        run_process(python_command(contender, "first"), settings.CACHE)
        return time.perf_counter() - start

    def time_command(self) -> float:
        problem = Interpolation(repeats=1)
        command = [settings.BUILD / "treadle", "run", problem.source(".tdl"), "interp"]
        with tempfile.TemporaryDirectory() as folder:
            for name, array in zip(("x", "knots", "values"), problem.inputs, strict=True):
                np.save(f"{folder}/{name}.npy", array)
            files = [f"{name}={folder}/{name}.npy" for name in ("x", "knots", "values")]
            start = time.perf_counter()
            run_process([*map(str, command), *files, "-o", f"y={folder}/y.npy"], settings.CACHE)
            elapsed = time.perf_counter() - start
            problem.check_result(np.load(f"{folder}/y.npy"))
        return elapsed


class WarmLaunch(Axpy):
    name = "warm-launch"
    title = "A warm launch on 16 elements from C, beside an OpenMP loop"
    target = 4
    in_mean = False
    launches = 2000

    def __init__(self) -> None:
        super().__init__(size=16)

    def contenders(self) -> dict[str, Callable[[], Call | None]]:
        return {"treadle": self.from_c, "c": self.openmp}

    def bytes_moved(self) -> None:
        return None

    def time_turn(self, call: Call) -> float:
        return super().time_turn(call) / self.launches

    def library(self) -> ctypes.CDLL:
        include, linking = f"-I{settings.ROOT}/include", (binding.library()._name,)
        return native.c_library(self.source(".c"), include, linking=linking)

    def from_c(self) -> Call:
        kernel = binding.load_kernel(self.source(".tdl").with_stem("axpy"), self.kernel)
        handles = [binding.wrap(x) if isinstance(x, np.ndarray) else x for x in self.arguments()]
        return native.caller(self.library(), "launch_often", (kernel, *handles, self.launches))

    def openmp(self) -> Call:
        arguments = (*self.arguments(), *self.sizes, self.launches)
        return native.caller(self.library(), "loop_often", arguments)
