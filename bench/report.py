"""Shows results as a table, as JSON and as a chart."""

import dataclasses
import json
import statistics
import textwrap
from collections.abc import Sequence
from pathlib import Path

from bench.measure import Field, Result

LAYOUT = "{:<22} {:>9}  {:<13} {:>9} {:>6} {:>13} {:>6} {:<6} {:>9} {:>7}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def print_heading() -> None:
    titles = "row|Treadle|fastest peer||ratio|quartiles|target||floor|x floor"
    print(LAYOUT.format(*titles.split("|")), flush=True)


def print_result(result: Result) -> None:
    ranked, ratio, ratios = result.ranked_peers(), result.ratio(), result.ratios()
    ours = result.median("treadle") if "treadle" in result.times else None
    quartiles = statistics.quantiles(ratios, method="inclusive") if len(ratios) > 1 else None
    line = LAYOUT.format(
        result.name,
        duration(ours) if ours else "FAILED",
        ranked[0] if ranked else "none",
        duration(result.median(ranked[0])) if ranked else "",
        f"{ratio:.2f}" if ratio else "",
        f"{quartiles[0]:.2f}-{quartiles[2]:.2f}" if quartiles else "",
        f"{result.target:g}",
        "" if not ratio else "met" if ratio >= result.target else "MISSED",
        duration(result.floor) if result.floor else "",
        f"{ours / result.floor:.2f}" if ours and result.floor else "",
    )
    print(line.rstrip())
    others = ", ".join(f"{name} {duration(result.median(name))}" for name in ranked[1:])
    if others:
        print(textwrap.fill(others, 110, initial_indent="    then ", subsequent_indent=" " * 9))
    for name, cause in result.failures.items():
        print(textwrap.indent(f"{name} failed: {cause}", "    "))
    print(end="", flush=True)


def geometric_mean(results: Sequence[Result]) -> float | None:
    ratios = [ratio for result in results if result.in_mean and (ratio := result.ratio())]
    return statistics.geometric_mean(ratios) if ratios else None


def print_summary(results: Sequence[Result], entrants: Field) -> None:
    rated = [(result, ratio) for result in results if (ratio := result.ratio())]
    print("\nA ratio is the fastest peer's time over Treadle's: the median over paired rounds.")
    if mean := geometric_mean(results):
        count = sum(result.in_mean for result, _ in rated)
        print(f"Geometric mean of {count} throughput rows: {mean:.2f}")
    met = sum(ratio >= result.target for result, ratio in rated)
    print(f"Targets met: {met} of {len(results)}")
    for name, version in entrants.versions.items():
        print(f"  {name}: {version}")
    for name, cause in entrants.missing.items():
        print(f"  {name} is not installed, or does not start: {cause}")


def write_json(path: Path, machine: str, results: Sequence[Result], entrants: Field) -> None:
    document = {
        "machine": machine,
        "versions": entrants.versions,
        "missing": entrants.missing,
        "geometric_mean": geometric_mean(results),
        "rows": [dataclasses.asdict(result) | {"ratio": result.ratio()} for result in results],
    }
    path.write_text(json.dumps(document, indent=1) + "\n")


def write_chart(path: Path, machine: str, results: Sequence[Result]) -> None:
    from matplotlib.figure import Figure

    rated = [(result, ratio) for result in reversed(results) if (ratio := result.ratio())]
    labels = [f"{result.name} ({result.ranked_peers()[0]})" for result, _ in rated]
    figure = Figure(figsize=(9, 1.5 + 0.28 * len(rated)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for _, ratio in rated]
    bars = axes.barh(labels, [ratio - 1 for _, ratio in rated], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for _, ratio in rated], padding=4, fontsize=8)
    axes.scatter([result.target for result, _ in rated], labels, marker="|", c="k", label="target")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("The fastest peer's time over Treadle's")
    axes.set_title(machine, fontsize=10)
    axes.legend()
    figure.savefig(path, dpi=110)
