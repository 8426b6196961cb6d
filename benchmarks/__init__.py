"""Speed and memory beside Stan, JAX and `scan`. `python -m benchmarks` runs them."""
