"""Delay discounting: a smaller amount sooner, or a larger one later."""
