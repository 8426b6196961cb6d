"""Every figure of the report, as a function from a table to matplotlib axes.

Each takes a table as in the CSV files, and draws on `ax` or on a new figure. A table that holds several
groups, tasks or methods gets a titled panel for each, in the place of the axes that are returned.
"""

import lazy_loader

# Matplotlib is imported only when a figure is asked for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
