"""What any2a costs, beside its peers and as its work grows. Run `python -m benchmarks`."""
