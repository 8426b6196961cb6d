"""Gambling tasks: decks of cards that pay a gain and a loss."""
