"""Published works, in full. Those that the package cites are kept once, in `models/references.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from bayes_dl.errors import InputError, unknown

# Ends a list of authors that is cut short, as in BibTeX.
OTHERS = "others"


@dataclass(frozen=True)
class Work:
    """An article if it has a `journal`, a chapter if it has a `book`, and otherwise a book or a report.

    Authors and editors are written as "Surname, I. J.", and a range of pages as "24-57".
    """

    key: str
    authors: tuple[str, ...]
    year: int
    title: str
    journal: str = ""
    volume: str = ""
    number: str = ""
    pages: str = ""
    book: str = ""
    editors: tuple[str, ...] = ()
    publisher: str = ""
    doi: str = ""
    # The letter after the year that tells it from another work in the same text, as in 2013b.
    letter: str = ""

    @property
    def surnames(self) -> list[str]:
        """The authors' surnames, in their order."""
        return [author.partition(",")[0] for author in self.authors]

    @property
    def in_text(self) -> str:
        """How a sentence cites it within brackets: 'Ahn et al., 2008' or 'Blain & Rutledge, 2020'."""
        if len(self.authors) > 2 or OTHERS in self.authors:
            return f"{self.surnames[0]} et al., {self.year}{self.letter}"
        return f"{' & '.join(self.surnames)}, {self.year}{self.letter}"

    @property
    def entry_parts(self) -> tuple[str, str, str]:
        """Its entry in an APA list of references: the text before the italics, in them, and after them."""
        start = f"{_names(self.authors)} ({self.year}{self.letter}). "
        title = self.title if self.title.endswith((".", "?", "!")) else f"{self.title}."
        pages = self.pages.replace("-", "\N{EN DASH}")
        link = f" https://doi.org/{self.doi}" if self.doi else ""
        publisher = f" {self.publisher}." if self.publisher else ""
        if self.journal:
            number = f"({self.number})" if self.number else ""
            journal = f"{self.journal}, {self.volume}" if self.volume else self.journal
            return f"{start}{title} ", journal, f"{number}{f', {pages}' if pages else ''}.{link}"
        if self.book:
            editors = f"{_names(self.editors)} (Eds.), " if self.editors else ""
            extent = f" (pp. {pages})" if pages else ""
            return f"{start}{title} In {editors}", self.book, f"{extent}.{publisher}{link}"
        return start, title, f"{publisher}{link}"

    def __str__(self) -> str:
        return "".join(self.entry_parts)


def _names(people: tuple[str, ...]) -> str:
    *first, last = people
    if not first:
        return last
    return f"{', '.join(first)}, {'et al.' if last == OTHERS else f'& {last}'}"


def models_folder() -> Path:
    """Return the folder of the built-in cards and their references."""
    # A wheel carries it beside this file; a checkout keeps it where people find it.
    here = Path(__file__).resolve().parent
    return here / "_cards" if (here / "_cards").is_dir() else here.parents[1] / "models"


@cache
def bibliography() -> dict[str, Work]:
    """Return every work that the package cites, by key."""
    entries = tomllib.loads((models_folder() / "references.toml").read_text(encoding="utf-8"))
    return {key: _work({**entry, "key": key}) for key, entry in entries.items()}


def find_works(references: Iterable[str | Mapping[str, Any] | Work]) -> tuple[Work, ...]:
    """Return each work once. It is given by its key, or in full as a mapping with the fields of `Work`."""
    if isinstance(references, str):
        references = [references]
    works = []
    for reference in references:
        if isinstance(reference, Work):
            works.append(reference)
        elif isinstance(reference, Mapping):
            works.append(_work(reference))
        elif isinstance(reference, str) and reference in bibliography():
            works.append(bibliography()[reference])
        else:
            raise InputError(
                f"{unknown('reference', reference, bibliography())} Give any other work in full, as in "
                '{authors = ["Doe, J."], year = 2020, title = "...", journal = "..."}.'
            )
    return tuple(dict.fromkeys(works))


def told_apart(works: Iterable[Work]) -> dict[Work, Work]:
    """Sort works for a list of references. Those that would be cited alike get letters, and keys to match."""
    ordered = sorted(set(works), key=lambda work: unicodedata.normalize("NFKD", str(work)).casefold())
    listed = {}
    for position, work in enumerate(ordered):
        alike = [other for other in ordered if other.in_text == work.in_text]
        letter = ascii_lowercase[alike.index(work) % len(ascii_lowercase)] if len(alike) > 1 else ""
        is_taken = any(other.key == work.key for other in ordered[:position])
        listed[work] = replace(work, letter=letter, key=f"{work.key}-{position}" if is_taken else work.key)
    return listed


def _work(entry: Mapping[str, Any]) -> Work:
    known = [field.name for field in fields(Work)]
    for name in entry:
        if name not in known:
            raise unknown("field of a reference,", name, known)
    if not all(entry.get(name) for name in ("authors", "title")) or type(entry.get("year")) is not int:
        raise InputError("A reference needs its authors, its title, and its year as a number.")
    given: dict[str, Any] = {name: str(value) for name, value in entry.items()}
    given["year"] = entry["year"]
    for name in ("authors", "editors"):
        people = entry.get(name, ())
        if not isinstance(people, list | tuple):
            raise InputError(f'The {name} of a reference are a list, such as ["Doe, J.", "Roe, R."].')
        given[name] = tuple(map(str, people))
    if "doi" in given:
        given["doi"] = given["doi"].removeprefix("https://doi.org/")
        if not re.fullmatch(r"(10\.\d+/[^\s{}\\%]+)?", given["doi"]):
            raise InputError(f'{entry["doi"]!r} is not a DOI, such as "10.1111/cogs.12688".')
    key = given.get("key") or f"{given['authors'][0].partition(',')[0]}{entry['year']}".lower()
    # BibTeX's keys are plain letters and digits.
    given["key"] = re.sub(r"[^A-Za-z0-9:-]", "", unicodedata.normalize("NFKD", key))
    return Work(**given)
