"""Benchmarks of oilkernel against peer libraries. Run them with `make bench`."""
