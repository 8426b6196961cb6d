"""Step 1: files, folders and DataFrames become sheets of text."""
