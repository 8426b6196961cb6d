"""Each verdict in words. Nothing is decided here, so the wording can change without changing an answer."""
