"""Statistics on plain arrays. Nothing here knows about decks or models."""
