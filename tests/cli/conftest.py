"""Shortens the commands of these tests."""

from functools import partial
from pathlib import Path

import pytest


@pytest.fixture
def kernels():
    return Path(__file__).with_name("kernels.tdl")


@pytest.fixture
def run(treadle, kernels):
    """`treadle run kernels.tdl`."""
    return partial(treadle, "run", kernels)
