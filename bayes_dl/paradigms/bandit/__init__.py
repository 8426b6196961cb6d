"""Bandits: pick one of several arms, and see only what it pays."""
