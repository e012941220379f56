"""The groups of `scripts/benchmark.py`. Each module has a `rows` function."""
