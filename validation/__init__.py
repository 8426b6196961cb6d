"""Checks that take too long for the tests. `python -m validation` prints the figures of the docs."""
