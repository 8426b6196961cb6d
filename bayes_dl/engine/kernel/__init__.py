"""The default engine: a program as vector machine code, for scoring and for playing."""
