"""The report: one self-contained page, with its figures and main tables as files for a paper."""

from bayes_dl.report.page import answer_in_words, render

__all__ = ["answer_in_words", "render"]
