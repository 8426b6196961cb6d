"""Issues about data, kept person by person so that each lapses when the people that it is about are left out.

`Trials` stores one `Finding` for each file, cell or person. `summarised` turns those that remain into one
`Issue` of each kind, so the sentence that a user reads never names someone who has been excluded.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from bayes_dl.data.text import printable
from bayes_dl.errors import Issue, Severity, listing

# A participant and a task.
type Run = tuple[str, str]

# The code of the notes that say how the files were read.
READING = "reading"
# The codes of the notes that name who was excluded, and whose runs were. They outlast those people.
EXCLUDED = "excluded"
EXCLUDED_RUNS = "excluded_runs"


@dataclass(frozen=True, kw_only=True)
class Finding(Issue):
    """An issue with its place in the data.

    Attributes:
        where: What to call the place after another of its kind: a file, a cell or a person. A finding
            without one stands alone.
        is_heading: Whether `text` is a heading, to be followed by the list of places.
        from_check: Whether it follows from the trials alone, so that it can be looked for again. The others
            needed the files.
        is_accepted: Whether the user has overruled it, which has lowered its severity.
    """

    where: str = ""
    is_heading: bool = False
    from_check: bool = False
    is_accepted: bool = False

    @classmethod
    def of(cls, issue: Issue) -> Self:
        """Give any issue the form in which trials keep it."""
        return cls(**vars(issue))


def note(text: str, code: str = READING) -> Finding:
    """Make a note about everyone."""
    return Finding(code, Severity.NOTE, text)


def about_runs(code: str, severity: Severity, text: str, where: str, runs: Iterable[Run]) -> list[Finding]:
    """Make the findings about one place in a file. They hold while any of these runs is left."""
    people_in: dict[str, list[str]] = {}
    for participant, task in runs:
        people_in.setdefault(task, []).append(participant)
    return [
        Finding(code, severity, text, tuple(people), task=task, where=where)
        for task, people in people_in.items()
    ]


def about_people(code: str, severity: Severity, heading: str, people: Iterable[str]) -> list[Finding]:
    """Make the findings that read 'Heading: a, b.', with those of the people who are left."""
    return [Finding(code, severity, heading, (name,), where=str(name), is_heading=True) for name in people]


def remaining(findings: Iterable[Finding], people_in: Mapping[str, Collection[str]]) -> tuple[Finding, ...]:
    """Drop the findings whose task or people are all gone. `people_in` has those left in each task."""
    everyone = {name for people in people_in.values() for name in people}
    kept = []
    for finding in findings:
        if finding.task is not None and finding.task not in people_in:
            continue
        present = everyone if finding.task is None else people_in[finding.task]
        people = tuple(name for name in finding.participants if name in present)
        if people == finding.participants or finding.code in (EXCLUDED, EXCLUDED_RUNS):
            kept.append(finding)
        elif people:
            kept.append(replace(finding, participants=people))
    return tuple(kept)


def summarised(findings: Iterable[Finding]) -> tuple[Issue, ...]:
    """Give one issue of each kind: the first finding's text, and the places of the others."""
    kinds: dict[tuple[str, Severity, str], list[Finding]] = {}
    for finding in findings:
        told_apart_by = finding.text if finding.is_heading or not finding.where else ""
        kinds.setdefault((finding.code, finding.severity, told_apart_by), []).append(finding)
    return tuple(_summary(kind) for kind in kinds.values())


def _summary(kind: list[Finding]) -> Issue:
    first = kind[0]
    text_at = {finding.where: finding.text for finding in kind}
    places = list(text_at)
    text = text_at[first.where]
    if first.is_heading:
        text = f"{text}: {listing(places, 30)}."
    elif len(places) > 1:
        text = f"{text} The same goes for {listing(places[1:], 4)}."
    people = dict.fromkeys(name for finding in kind for name in finding.participants)
    return Issue(first.code, first.severity, printable(text), tuple(people))
