"""How compile time grows with a kernel's size, from 100 to 100,000 operations.

python -m bench.compile_time [LARGEST]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench import binding
from bench.binding import Array

SIZES = (100, 1_000, 10_000, 100_000)
VARIABLES = 8
OPERATIONS_PER_STEP = 4

# Each form is a statement of four operations, and the same for NumPy. Integers wrap in both, so the
# results must be equal, and every statement feeds the result, so that none can be dropped.
Model = Callable[[Array, Array, Array, np.uint32], Array]
FORMS: dict[str, tuple[str, Model]] = {
    "arithmetic": (
        "{a} = ({a} * {k} + {b}) ^ ({c} >> 3);",
        lambda a, b, c, k: (a * k + b) ^ c >> 3,
    ),
    "branches": (
        "if ({b} < {c}) {a} = ({a} ^ {k}) + {b};",
        lambda a, b, c, k: np.where(b < c, (a ^ k) + b, a),
    ),
}


def make_kernel(form: str, operations: int, x: Array) -> tuple[str, Array]:
    """The source of a kernel of about that many operations, and what it makes of `x`."""
    template, model = FORMS[form]
    random = np.random.default_rng(operations)
    names = [f"v{index}" for index in range(VARIABLES)]
    values = [x * np.uint32(2 * index + 1) for index in range(VARIABLES)]
    lines = [f"u32 {name} = x[i] * {2 * index + 1};" for index, name in enumerate(names)]
    for step in range(operations // OPERATIONS_PER_STEP):
        a, b, c = step % VARIABLES, (step - 1) % VARIABLES, (step + 3) % VARIABLES
        k = np.uint32(random.integers(1 << 30) | 1)
        lines.append(template.format(a=names[a], b=names[b], c=names[c], k=k))
        values[a] = model(values[a], values[b], values[c], k)
    lines.append(f"y[i] = {' ^ '.join(names)};")
    body = "\n".join(lines)
    source = f"kernel large(u32 y[n], const u32 x[n]) {{ foreach (i : n) {{\n{body}\n}} }}\n"
    return source, np.bitwise_xor.reduce(values)


def first_call_seconds(form: str, operations: int) -> float:
    """From source text to a result, which is checked."""
    x = np.random.default_rng(0).integers(1 << 32, size=100, dtype=np.uint32)
    y = np.empty_like(x)
    source, expected = make_kernel(form, operations, x)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.tdl")
        path.write_text(source)
        start = time.perf_counter()
        binding.launcher(binding.load_kernel(path, "large"), [y, x])()
        seconds = time.perf_counter() - start
    if not np.array_equal(y, expected):
        sys.exit(f"the kernel of {operations} operations ({form}) gave a wrong result")
    return seconds


def main(largest: int = SIZES[-1]) -> None:
    os.environ["TREADLE_CACHE"] = "off"
    first_call_seconds("arithmetic", OPERATIONS_PER_STEP)  # Loads LLVM.
    print(f"{binding.describe_device()}\n")
    print(f"{'kernel':<12}{'operations':>12}{'first call, ms':>16}{'µs an operation':>17}")
    for form in FORMS:
        for operations in (size for size in SIZES if size <= largest):
            seconds = first_call_seconds(form, operations)
            each = 1e6 * seconds / operations
            print(f"{form:<12}{operations:>12,}{1e3 * seconds:>16.1f}{each:>17.1f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 2 or not all(word.isdigit() for word in sys.argv[1:]):
        sys.exit(__doc__)
    main(*map(int, sys.argv[1:]))
