"""Renders a generated scene of Gaussian splats to a PNG, and checks it pixel by pixel.

TREADLE_DEVICE chooses the device.
"""

import argparse
import struct
import sys
import time
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import treadle as tdl

TILE = 16
Floats = NDArray[np.float32]


@dataclass
class Scene:
    centre: Floats
    conic: Floats
    opacity: Floats
    colour: Floats
    depth: Floats


def trefoil(count: int, width: int, height: int) -> Scene:
    """Splats on the skin of a knotted tube, each drawn out along it."""
    random = np.random.default_rng(1)
    t = random.uniform(0, 2 * np.pi, count)
    core = np.stack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)])
    along = np.stack(
        [np.cos(t) + 4 * np.cos(2 * t), 4 * np.sin(2 * t) - np.sin(t), -3 * np.cos(3 * t)]
    )
    outward = np.cross(along, random.normal(size=(3, count)), axis=0)
    outward /= np.linalg.norm(outward, axis=0)
    x, y, z = core + 0.45 * outward
    scale = min(width, height) / 7
    centre = np.stack([width / 2 + scale * x, height / 2 + scale * (y + 0.45)], axis=1)

    short = scale * random.uniform(1, 2, count) / np.sqrt(count) + 0.3
    lengthwise, across = (4 * short) ** -2, short**-2
    cos, sin = along[:2] / np.hypot(*along[:2])
    conic = np.stack(
        [
            cos * cos * lengthwise + sin * sin * across,
            cos * sin * (lengthwise - across),
            sin * sin * lengthwise + cos * cos * across,
        ],
        axis=1,
    )
    light = 0.25 + 0.75 * np.clip(outward.T @ [-0.4, -0.5, -0.77], 0, 1)
    colour = light[:, None] * (0.6 + 0.4 * np.cos(t[:, None] + [0, 2.1, 4.2]))
    fields = centre, conic, random.uniform(0.3, 1, count), colour, z + 3
    return Scene(*(np.ascontiguousarray(field, np.float32) for field in fields))


def render(kernels: Any, scene: Scene, width: int, height: int) -> Floats:
    across, down = -(-width // TILE), -(-height // TILE)
    shapes = {name: tdl.asarray(getattr(scene, name)) for name in ("centre", "conic", "opacity")}
    counts = kernels.count_tiles(**shapes, across=across, down=down)
    starts = tdl.cumulative_sum(counts, include_initial=True)
    keys, splats = kernels.list_tiles(
        **shapes,
        entries=int(starts[-1]),
        starts=starts,
        depth=tdl.asarray(scene.depth),
        across=across,
        down=down,
    )
    order = tdl.argsort(keys)
    image = kernels.render[(across, down), (TILE, TILE)](
        **shapes,
        h=height,
        w=width,
        starts=tdl.searchsorted(keys[order], tdl.arange(across * down + 1) << 32),
        splats=splats[order],
        colour=tdl.asarray(scene.colour),
    )
    return np.asarray(tdl.asarray(image, device="cpu"))


def plain_pixel(scene: Scene, row: int, column: int) -> NDArray[np.float64]:
    """The same blend over all splats, with no tiles, in double precision."""
    dx, dy = scene.centre.T - np.array([[column], [row]], np.float64)
    a, b, c = scene.conic.T
    s = (a * dx * dx + c * dy * dy) / 2 + b * dx * dy
    alpha = np.minimum(0.99, scene.opacity * np.exp(-s))
    visible = np.flatnonzero((s >= 0) & (alpha >= 1 / 255))
    colour, transmittance = np.zeros(3), 1.0
    for splat in visible[np.argsort(scene.depth[visible], kind="stable")]:
        if transmittance * (1 - alpha[splat]) < 1e-4:
            break
        colour += alpha[splat] * transmittance * scene.colour[splat]
        transmittance *= 1 - alpha[splat]
    return colour


def check(scene: Scene, image: Floats, count: int) -> bool:
    """Rounding may put a splat on the other side of 1/255, which moves a pixel by that much."""
    pixels = np.random.default_rng(2).permutation(image.shape[0] * image.shape[1])[:count]
    places = [divmod(int(pixel), image.shape[1]) for pixel in pixels]
    errors = np.array([abs(image[place] - plain_pixel(scene, *place)) for place in places])
    print(f"{len(places)} pixels checked: mean error {errors.mean():.1e}, most {errors.max():.1e}")
    return bool(errors.mean() < 1e-5 and errors.max() < 1.1 / 255)


def save_png(path: Path, image: Floats) -> None:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = np.round(255 * np.clip(image, 0, 1)).astype(np.uint8)
    header = struct.pack(">IIBBBBB", rows.shape[1], rows.shape[0], 8, 2, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows), 9)
    chunks = map(chunk, (b"IHDR" + header, b"IDAT" + data, b"IEND"))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def positive(word: str) -> int:
    if int(word) < 1:
        raise ValueError(word)
    return int(word)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", type=Path, nargs="?", default="splats.png")
    parser.add_argument("--splats", type=positive, default=100_000)
    parser.add_argument("--size", type=positive, nargs=2, default=(1280, 720), metavar=("W", "H"))
    parser.add_argument("--check", type=positive, default=500, metavar="PIXELS")
    options = parser.parse_args()

    kernels = tdl.load(Path(__file__).with_suffix(".tdl"))
    scene = trefoil(options.splats, *options.size)
    for frame in ("first frame, with compiling", "second frame"):
        start = time.perf_counter()
        image = render(kernels, scene, *options.size)
        print(f"{frame}: {1000 * (time.perf_counter() - start):.1f} ms", flush=True)
    save_png(options.png, image)
    print(f"wrote {options.png}", flush=True)
    if not check(scene, image, options.check):
        sys.exit("the image differs from the plain loop's")


if __name__ == "__main__":
    main()
