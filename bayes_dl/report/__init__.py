"""The report: one self-contained page, with its figures and main tables as files for a paper.

`verdicts` decides what the tables show, and `wording` puts that into sentences. `sections` makes the page's
blocks, `terminal` the few that are printed, and `page` writes the files.
"""

import lazy_loader

# Printing a result needs neither matplotlib nor the page's templates.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
