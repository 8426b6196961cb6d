"""Out to PyMC, and back."""
