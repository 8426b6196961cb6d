"""Wisconsin card sorting: put each card on one of four piles, by a hidden rule that changes."""
