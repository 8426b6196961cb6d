"""The play-or-pass IGT: one deck is offered on each trial, to play or to pass."""
