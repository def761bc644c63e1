"""The benchmarks that `scripts/bench` runs. Each section yields the rows of a table in `docs/performance.md`."""
