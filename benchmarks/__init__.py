"""The speed benchmarks. `python -m benchmarks --help` lists them."""
