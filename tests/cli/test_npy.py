"""Loading and saving .npy files, against NumPy."""

import io
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_array(dtype, shape):
    """Random bits, so that every byte matters."""
    dtype = np.dtype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    data = np.random.default_rng(1).integers(2 if dtype.kind == "b" else 256, size=size, dtype="u1")
    return data.view(dtype).reshape(shape)


def as_file(array, version=None):
    stream = io.BytesIO()
    npy.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def reload(run):
    def through_treadle(contents):
        Path("in.npy").write_bytes(contents)
        run("keep", "x=in.npy", "-o", "x=out.npy", "--device=reference")
        return np.load("out.npy")

    return through_treadle


@pytest.fixture
def refusal(run):
    def message(contents):
        Path("bad.npy").write_bytes(contents)
        done = run("keep", "x=bad.npy", "-o", "x=out.npy", status=1)
        assert os.listdir() == ["bad.npy"]
        assert "'bad.npy'" in done.stderr
        return done.stderr

    return message


def assert_same(loaded, array):
    native = array.astype(array.dtype.newbyteorder("="), order="C")
    assert (loaded.dtype, loaded.shape) == (native.dtype, native.shape)
    assert loaded.tobytes() == native.tobytes()


@pytest.mark.parametrize("code", TYPES)
def test_every_type_in_both_byte_orders_and_layouts(reload, code):
    for order in "<>":
        array = random_array(order + code, (3, 4, 5))
        assert_same(reload(as_file(array)), array)
        assert_same(reload(as_file(np.asfortranarray(array))), array)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (131, 1, 67), (2, 1) * 4 + (1,) * 24])
def test_shapes(reload, shape):
    array = random_array("f8", shape)
    assert_same(reload(as_file(array.copy(order="C"))), array)
    assert_same(reload(as_file(array.copy(order="F"))), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_format_versions(reload, version):
    array = random_array("i4", (7,))
    assert_same(reload(as_file(array, version)), array)


def test_saved_data_is_aligned_as_numpy_aligns_it(reload):
    array = random_array("f4", (2, 3))
    reload(as_file(array))
    assert (Path("out.npy").stat().st_size - array.nbytes) % 64 == 0


def test_headers_from_other_writers(reload):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"u1"}'
    assert reload(with_header(header, b"\x07\x09")).tolist() == [[7], [9]]


def test_any_nonzero_byte_is_true(reload):
    array = np.array([0, 1, 2, 255], "u1").view(bool)
    assert reload(as_file(array)).tobytes() == b"\0\1\1\1"


def test_pipes(run):
    array = random_array("f8", (40, 3))
    words = ("keep", "x=/dev/stdin", "-o", "x=/dev/stdout")
    assert_same(np.load(io.BytesIO(run(*words, input=as_file(array), text=False).stdout)), array)
    assert b"truncated" in run(*words, input=as_file(array)[:-1], text=False, status=1).stderr


@pytest.mark.parametrize("length", [1, 6, 7, 9, 10, 60, 127, 128, 207])
def test_truncated(refusal, length):
    assert "truncated" in refusal(as_file(np.arange(10.0))[:length])


def test_a_huge_claim_is_refused_before_allocating(refusal):
    header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000000,)}"
    assert "needs 8000000000000 bytes of data, but it has 3" in refusal(with_header(header, b"abc"))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array(["text"]), "strings"),
        (np.array([None]), "Python objects"),
        (np.array(["2020-01-01"], "M8[D]"), "dates"),
        (np.zeros(2, [("a", "f4"), ("b", "i4")]), "structured"),
        (np.zeros(2, np.longdouble), "extended-precision"),
        (np.zeros((1,) * 33), "more axes than the limit, 32"),
    ],
)
def test_unsupported(refusal, array, cause):
    assert cause in refusal(as_file(array))


def test_foreign(refusal):
    archive = io.BytesIO()
    np.savez(archive, x=np.arange(3))
    assert ".npz" in refusal(archive.getvalue())
    assert "not a .npy file" in refusal(b"1,2,3\n4,5,6\n")
    assert "is empty" in refusal(b"")
    assert "version, 4.0" in refusal(b"\x93NUMPY\x04\x00\x00\x00")
    assert "claims 4294967295 bytes" in refusal(b"\x93NUMPY\x02\x00\xff\xff\xff\xff")


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("{", "[", "not a dictionary"),
        ("}", "", "closing brace"),
        ("}", "} x", "follows"),
        ("'descr': '<f8', ", "", "'descr' is missing"),
        ("'descr'", "'type'", "'type' is unknown"),
        ("'<f8'", "8", "'descr' is not"),
        ("False", "0", "neither True nor False"),
        ("(1,)", "1", "not a tuple"),
        ("(1,)", "(-1,)", "an extent"),
        ("(1,)", "(1.5,)", "an extent"),
        ("(1,)", "(99999999999999999999,)", "an extent"),
        ("(1,)", "(4294967296, 4294967296)", "too large"),
    ],
)
def test_damaged_headers(refusal, good, bad, cause):
    header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1,)}"
    assert cause in refusal(with_header(header.replace(good, bad), bytes(8)))


def test_missing_file_and_folder(run):
    assert "'none.npy': No such file" in run("keep", "x=none.npy", status=1).stderr
    os.mkdir("folder.npy")
    assert "'folder.npy': Is a directory" in run("keep", "x=folder.npy", status=1).stderr


def test_saving_keeps_links_and_permissions(run):
    Path("real.npy").touch(0o640)
    Path("link.npy").symlink_to("real.npy")
    run("keep", "x=[1,2]", "-o", "x=link.npy")
    assert Path("link.npy").is_symlink()
    assert Path("real.npy").stat().st_mode & 0o777 == 0o640
    assert np.load("real.npy").tolist() == [1, 2]


def test_a_failed_write_leaves_every_output_as_it_was(run):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    np.save("x.npy", np.ones(1000))
    Path("doubled.npy").write_text("earlier")
    words = ("x=x.npy", "-o", "total=total.npy", "-o", "doubled=doubled.npy", "--device=reference")
    done = run("summarise", *words, preexec_fn=limit_file_size, status=1)
    assert "cannot write 'doubled.npy': File too large" in done.stderr
    assert sorted(os.listdir()) == ["doubled.npy", "x.npy"]
    assert Path("doubled.npy").read_text() == "earlier"
