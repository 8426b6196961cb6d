"""Trials and tasks: reading files, checking them, and the arrays that models run on."""
