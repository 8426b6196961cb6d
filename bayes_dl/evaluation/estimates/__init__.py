"""What a fit says about people, populations and groups."""
