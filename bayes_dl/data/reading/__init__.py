"""From files and DataFrames to trials. `pipeline.py` has the steps in order."""
