"""Numbers and lists on the command line, and as `treadle run` prints them."""

import numpy as np
import pytest

TYPES = {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)} | {
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    "c64": "c8",
    "c128": "c16",
}


@pytest.fixture
def echo(run):
    def printed(value, dtype="f64"):
        done = run("keep", f"T={dtype}", f"x={value}", "--device=reference")
        return done.stdout.removeprefix("x = ").removesuffix("\n")

    return printed


@pytest.mark.parametrize(
    ("given", "dtype", "printed"),
    [
        ("[1,2,3]", "f64", "[1, 2, 3]"),
        (" [ [1 , 2],\n [3, 4], ] ", "i32", "[[1, 2], [3, 4]]"),
        ("-2.5", "f32", "-2.5"),
        ("[0.1,100000,1e-7,1e22,-0]", "f32", "[0.1, 100000, 1e-07, 1e+22, -0]"),
        ("[nan,-inf,inf,0.30000000000000004]", "f64", "[nan, -inf, inf, 0.30000000000000004]"),
        ("[true,false,1,0]", "bool", "[true, false, true, false]"),
        ("[1e3,0xff,+7,010,2.0]", "u16", "[1000, 255, 7, 10, 2]"),
        ("[-9223372036854775808]", "i64", "[-9223372036854775808]"),
        ("[18446744073709551615]", "u64", "[18446744073709551615]"),
        ("[1+2j,3j,4,-inf-nanj]", "c64", "[1+2j, 0+3j, 4+0j, -inf+nanj]"),
        ("[2049,2051,6e-8,0.1]", "f16", "[2048, 2052, 6e-08, 0.1]"),
        ("[257,259,3.14159,-inf]", "bf16", "[256, 260, 3.14, -inf]"),
        ("[]", "f64", "[]"),
        ("[[],[]]", "f64", "[[], []]"),
    ],
)
def test_forms(echo, given, dtype, printed):
    assert echo(given, dtype) == printed


@pytest.mark.parametrize("name", TYPES)
def test_what_is_printed_parses_back(run, echo, name):
    dtype = np.dtype(TYPES[name])
    array = np.frombuffer(np.random.default_rng(2).bytes(1000 * dtype.itemsize), dtype)
    np.save("x.npy", array.reshape(10, 100))
    printed = echo("x.npy", name)
    run("keep", f"T={name}", f"x={printed}", "-o", "x=back.npy", "--device=reference")
    np.testing.assert_array_equal(np.load("back.npy"), array.reshape(10, 100), strict=True)
    # Python reads the same numbers from it.
    read = {"i": int, "u": int, "f": float, "c": complex}[dtype.kind]
    numbers = [read(word.strip("[] ")) for word in printed.split(",")]
    np.testing.assert_array_equal(np.array(numbers, dtype), array)


def test_long_arrays_are_abridged(echo):
    np.save("x.npy", np.arange(1001.0))
    assert echo("x.npy") == "[0, 1, 2, ..., 998, 999, 1000]  // shape 1001"
    np.save("x.npy", np.arange(2000.0).reshape(2, 1000))
    rows = "[0, 1, 2, ..., 997, 998, 999], [1000, 1001, 1002, ..., 1997, 1998, 1999]"
    assert echo("x.npy") == f"[{rows}]  // shape 2 x 1000"
    np.save("x.npy", np.ones((2,) * 14))
    assert echo("x.npy").partition("//")[0].count("1") == 1000
    np.save("x.npy", np.ones((10**12, 0)))
    assert echo("x.npy").startswith("[[], [], [], ..., [], [], []]")


@pytest.mark.parametrize(
    ("given", "dtype", "cause"),
    [
        ("[1,2", "f64", "lacks a closing bracket"),
        ("[1 2]", "f64", "lacks a comma"),
        ("[1,,2]", "f64", "lacks a number"),
        ("[", "f64", "lacks a number"),
        ("1,2", "f64", "a list needs brackets"),
        ("[1]]", "f64", "past its end"),
        ("[[1,2],[3]]", "f64", "ragged"),
        ("[[1],2]", "f64", "mixes numbers and lists"),
        ("[1,[]]", "f64", "mixes numbers and lists"),
        ("[" * 5000, "f64", "more than 32 axes"),
        ("[1,two]", "f64", "'two' is not a number"),
        ("data.csv", "f64", "nor a .npy file"),
        ("1+2j", "f64", "'1+2j' is not a number"),
        ("1+2", "c64", "'1+2' is not a number"),
        ("2.5", "i32", "not a whole number"),
        ("nan", "i32", "'nan' is not a number"),
        ("128", "i8", "out of its range"),
        ("-129", "i8", "out of its range"),
        ("-1", "u64", "out of its range"),
        ("18446744073709551616", "u64", "out of its range"),
        ("2", "bool", "out of its range"),
        ("1e39", "f32", "out of its range"),
        ("65520", "f16", "out of its range"),
    ],
)
def test_refusals(run, given, dtype, cause):
    message = run("keep", f"T={dtype}", f"x={given}", status=1).stderr
    assert "'x'" in message
    assert cause in message
