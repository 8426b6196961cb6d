"""The built-in paradigms, a folder each: its columns, tasks, models and pictures."""
