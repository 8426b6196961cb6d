"""What a results folder records about its run, so that the run can carry on or be reported again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from bayes_dl.data.formula import Formula


@dataclass(frozen=True)
class Entry:
    """One planned fit: its place in the study, its file, and the fingerprint of its problem."""

    group: str | None
    task: str
    method: str
    model: str
    file: str
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run of `analyze`. The first fields are its options.

    Attributes:
        simulated: Whether any of the trials look simulated.
        trials: The file of each part of the battery.
        versions: Those of bayes_dl and its libraries.
        fits: Every planned fit, whether or not it has finished.
        include: Covariates that the tables and the report show, though no fit uses them.
        saved: For each file that is known to be whole, the fingerprint of the fit that it holds.
    """

    seed: int
    methods: list[str]
    thorough: bool
    by: str | None
    formula: Formula
    joint: str | None
    population: str
    spread: Formula
    simulated: bool
    trials: list[str]
    versions: Mapping[str, str]
    fits: list[Entry]
    include: list[str] = field(default_factory=list)
    saved: dict[str, str] = field(default_factory=dict)

    def with_own_files(self, entries: Sequence[Entry]) -> list[Entry]:
        """Point a later run's entries to this run's files of the same fits, whatever the models' labels."""
        files = {(entry.group, entry.fingerprint): entry.file for entry in self.fits}
        moved = [replace(new, file=files.get((new.group, new.fingerprint), new.file)) for new in entries]
        # Two fits would share a file if a label has passed to another model, or two labels are of one model.
        return moved if len({entry.file for entry in moved}) == len(moved) else list(entries)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields: dict[str, Any] = {**stored, "fits": [Entry(**entry) for entry in stored["fits"]]}
        return cls(**fields)
