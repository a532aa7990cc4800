"""Builds the wheel, and uses it from a fresh environment outside the checkout."""

import os
import shutil
import subprocess
import sys

SCRIPT = """
import array, treadle as tdl
interp = tdl.load("interp.tdl").interp
print(interp(x=array.array("d", [0.5, 1.25]), knots=[0, 1, 2], values=[0, 10, 40]).tolist())
"""


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_installs_and_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH")
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    # Optimising would treble this build's time, and changes nothing about the packaging.
    quick = "--config-settings=cmake.define.CMAKE_C_FLAGS_RELEASE=-O0"
    output(*pip, "wheel", "--no-build-isolation", "--no-deps", "--no-index", quick, root)
    (wheel,) = tmp_path.glob("treadle-*-cp311-abi3-*.whl")
    output(sys.executable, "-m", "venv", "--without-pip", "fresh")
    output(*pip, "--python", "fresh/bin/python", "install", "--no-index", wheel)

    shutil.copy(root / "examples/interp.tdl", tmp_path)
    monkeypatch.setenv("PATH", os.path.abspath("fresh/bin"))  # It has no compiler.
    assert output("python", "-c", SCRIPT) == "[5.0, 17.5]\n"
    arguments = ("x=0.5", "knots=[0,1]", "values=[0,10]")
    assert output("treadle", "run", "interp.tdl", "interp", *arguments) == "y = 5\n"
