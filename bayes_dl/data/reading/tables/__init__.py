"""Files, folders and DataFrames become sheets of text."""
