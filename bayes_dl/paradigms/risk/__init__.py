"""Risky choice: a 50:50 gamble between a gain and a loss, or a sure amount."""
