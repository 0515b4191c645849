"""Data with known effects, shared by the demo, the tests, the benchmarks and `glen power`."""
