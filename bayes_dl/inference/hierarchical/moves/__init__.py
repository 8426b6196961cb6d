"""One move a file. Each leaves the posterior unchanged for any fixed tuning, and never tunes itself."""
