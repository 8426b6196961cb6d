"""What one task says about the same people on another."""
