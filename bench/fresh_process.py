"""Run as `python -m bench.fresh_process CONTENDER first|later` by the rows on starting up.

It checks one small problem's answer, and prints the seconds from after the contender's import to
its first result. For `later`, that is the second kernel of the process.
"""

import sys
import time

from bench import peers
from bench.row import Row
from bench.rows.axpy import Axpy
from bench.rows.interp import Interpolation


def time_first_call(row: Row, contender: str) -> float:
    start = time.perf_counter()
    result = getattr(row, contender)()()
    elapsed = time.perf_counter() - start
    row.check_result(result)
    return elapsed


def main(contender: str, which: str) -> None:
    if contender in peers.STARTERS:
        peers.STARTERS[contender]()
    elapsed = time_first_call(Interpolation(repeats=1), contender)
    if which == "later":
        elapsed = time_first_call(Axpy(size=4096), contender)
    print(elapsed)


if __name__ == "__main__":
    main(*sys.argv[1:])
