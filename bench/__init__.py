"""Treadle beside its peers. scripts/bench runs this package, and docs/benchmarks.md explains it."""
