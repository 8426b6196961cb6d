"""Step 3: the text of the cells becomes trials."""
