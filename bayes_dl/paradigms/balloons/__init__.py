"""The balloon task: each pump earns a unit, but may burst the balloon and lose what it holds."""
