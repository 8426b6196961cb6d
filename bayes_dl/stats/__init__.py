"""Statistics on plain arrays. Nothing here knows about paradigms or models."""
