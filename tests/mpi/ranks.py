"""What every rank runs in test_python.py. The answers come from NumPy."""

import numpy as np
import pytest
from mpi4py import MPI

import treadle as tdl
from treadle import mpi

comm = MPI.COMM_WORLD
is_last = comm.rank == comm.size - 1
device = mpi.device(comm)
random = np.random.default_rng(1)  # Every rank draws the same numbers.


def check_placement():
    assert device is tdl.Device("cpu")
    assert device.threads >= 1


def check_halos_scatter_and_gather():
    whole = random.random((7, 5, 2))
    grid = mpi.Grid(comm, (7, 5), periodic=(True, False))
    block = grid.scatter(whole if is_last else None, root=comm.size - 1, device=device)
    np.testing.assert_array_equal(block, whole[grid.slices])
    assert np.prod(grid.ranks) == comm.size

    rows, columns = grid.block_shape
    padded = tdl.zeros((rows + 8, columns + 2, 2), device=device)
    padded[4:-4, 1:-1] = block
    halo = mpi.Halo(grid, padded, (4, 1))
    halo.begin(padded)
    halo.end()
    expected = np.pad(np.pad(whole, [(4, 4), (0, 0), (0, 0)], "wrap"), [(0, 0), (1, 1), (0, 0)])
    top, left = (part.start for part in grid.slices)
    np.testing.assert_array_equal(padded, expected[top : top + rows + 8, left : left + columns + 2])

    gathered = grid.gather(2 * block)
    if comm.rank == 0:
        np.testing.assert_array_equal(gathered, 2 * whole)
    else:
        assert gathered is None


def check_allreduce():
    parts = random.integers(-9, 9, (comm.size, 2, 3))
    for op in ("sum", "prod", "min", "max", "any", "all"):
        result = mpi.allreduce(comm, parts[comm.rank], op)
        np.testing.assert_array_equal(result, getattr(np, op)(parts, axis=0))


def check_sort():
    keys = random.integers(0, 20, 500).astype(np.float32)
    own = np.array_split(np.arange(500), [0, *range(7, 5 + comm.size)][: comm.size - 1])[comm.rank]
    share = np.array_split(np.argsort(keys, kind="stable"), comm.size)[comm.rank]
    sorted_keys, origins = mpi.sort(comm, keys[own], own)
    np.testing.assert_array_equal(sorted_keys, keys[share])
    np.testing.assert_array_equal(origins, share)
    np.testing.assert_array_equal(mpi.sort(comm, keys[own]), keys[share])


def check_that_one_ranks_error_reaches_all():
    culprit = f"rank {comm.size - 1}: "
    with pytest.raises(ValueError, match=r"the sum of f64 \(4\), but rank 0"):
        mpi.allreduce(comm, np.zeros(4 if is_last else 3))
    with pytest.raises(TypeError, match=culprit):
        mpi.sort(comm, object() if is_last else np.zeros(3))
    with pytest.raises(MemoryError, match=culprit):
        mpi.sort(comm, tdl.arange(2**55 if is_last else 3))
    with pytest.raises(ValueError, match="each of 2 axes"):
        mpi.Grid(comm, (4, 4), periodic=[True] * (3 if is_last else 2))
    with pytest.raises(KeyError if is_last else tdl.Error, match="lost"), mpi.together(comm):
        if is_last:
            raise KeyError("lost")
    padded = tdl.zeros(3)
    halo = mpi.Halo(mpi.Grid(comm, comm.size), padded)
    halo.begin(np.zeros(3) if is_last else padded)
    with pytest.raises(TypeError, match="needs a Treadle array"):
        halo.end()
    with pytest.raises(TypeError, match="mpi4py communicator"):
        mpi.allreduce(0, padded)


def check_that_one_ranks_bad_argument_reaches_all():
    grid = mpi.Grid(comm, np.array([comm.size]))
    for call, good, bad, error in [
        (lambda name: mpi.device(comm, name), "cpu", 0, TypeError),
        (lambda op: mpi.allreduce(comm, 1, op), "sum", MPI.SUM, ValueError),
        (lambda shape: mpi.Grid(comm, shape), 4, 4.0, TypeError),
        (lambda ranks: mpi.Grid(comm, 4, ranks=ranks), 0, 2**40, ValueError),
        (lambda name: grid.scatter([0] * comm.size, device=name), "cpu", "no", Exception),
        (lambda root: grid.scatter([0] * comm.size, root=root), 0, None, TypeError),
        (lambda root: grid.gather([0], root=root), 0, "0", TypeError),
        (lambda width: mpi.Halo(grid, tdl.zeros(3), width), 1, 1.0, TypeError),
    ]:
        with pytest.raises(error):
            call(bad if is_last else good)
        call(good)


def check_use_after_mpi_has_ended():
    padded = tdl.zeros(3)
    grid = mpi.Grid(comm, comm.size, periodic=True)
    halo = mpi.Halo(grid, padded)
    MPI.Finalize()
    halo.begin(padded)
    with pytest.raises(ValueError, match="MPI is not running"):
        halo.end()
    with pytest.raises(ValueError, match="MPI is not running"):
        grid.gather([0])


check_placement()
check_halos_scatter_and_gather()
check_allreduce()
check_sort()
check_that_one_ranks_error_reaches_all()
check_that_one_ranks_bad_argument_reaches_all()
check_use_after_mpi_has_ended()
print("passed")
