"""What the package raises, warns and notes, and the wording that its messages share."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from difflib import get_close_matches
from enum import StrEnum
from numbers import Integral
from typing import Any, Self


class InputError(ValueError):
    """The data, model or options cannot be used. The message names the cause and what to do."""


class ResultWarning(UserWarning):
    """A result was produced, but something about it should be read before it is trusted."""


class Severity(StrEnum):
    """How much an issue matters, from least to most."""

    # Something was decided or assumed, and is probably right.
    NOTE = "note"
    # Read it before trusting the result.
    WARNING = "warning"
    # It could change the answer, as a fit that has not converged could.
    SERIOUS = "serious"
    # The data contradict their paradigm, or a fit failed.
    ERROR = "error"


@dataclass(frozen=True)
class Issue:
    """One finding about data or a result.

    It is made once, where it is found, and travels with the trials, the fit, the saved file and the report.
    Code decides by `code` and `severity`. Only people read `text`.

    Attributes:
        code: What kind of finding it is, such as "not_converged".
        severity: "note", "warning", "serious" or "error".
        text: What was found and what to do, in whole sentences.
        participants: Whom it is about. Empty if it is about everyone.
        group: The group that it is about, where groups are fitted apart.
        task: The task that it is about, where a result covers several.
        method: Likewise the method.
        models: Likewise the models.
    """

    code: str
    severity: Severity
    text: str
    participants: tuple[str, ...] = ()
    _: KW_ONLY
    group: str | None = None
    task: str | None = None
    method: str | None = None
    models: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.severity not in tuple(Severity):
            raise unknown("severity", self.severity, Severity)
        object.__setattr__(self, "severity", Severity(self.severity))
        object.__setattr__(self, "participants", tuple(str(name) for name in self.participants))
        object.__setattr__(self, "models", tuple(self.models))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild an issue from what `dataclasses.asdict` made of it."""
        return cls(**stored)

    @property
    def is_serious(self) -> bool:
        """Whether it could change the answer."""
        return self.severity in (Severity.SERIOUS, Severity.ERROR)

    def __str__(self) -> str:
        """The text, after the part of the result that it is about: 'igt, mle: wsls: The text.'"""
        place = ", ".join(part for part in (self.group, self.task, self.method) if part)
        parts = (place, ", ".join(self.models), self.text)
        return ": ".join(part for part in parts if part)


def merged(issues: Iterable[Issue]) -> tuple[Issue, ...]:
    """Give each finding once, with all the models that share it, and the most severe findings first."""
    models_of: dict[Issue, list[str]] = {}
    for issue in issues:
        models = models_of.setdefault(replace(issue, models=()), [])
        models.extend(model for model in issue.models if model not in models)
    distinct = [replace(issue, models=tuple(models)) for issue, models in models_of.items()]
    return tuple(sorted(distinct, key=lambda issue: -list(Severity).index(issue.severity)))


def warnings_of(issues: Iterable[Issue]) -> tuple[str, ...]:
    """The sentences that results show as `warnings`: those of every issue but the notes."""
    return tuple(str(issue) for issue in merged(issues) if issue.severity != Severity.NOTE)


def notes_of(issues: Iterable[Issue]) -> tuple[str, ...]:
    """The sentences that results show as `notes`."""
    return tuple(str(issue) for issue in merged(issues) if issue.severity == Severity.NOTE)


def is_whole(value: object) -> bool:
    """Say whether an option is a whole number. 4.0 is, since R, JSON and tables often hold 4 as a float."""
    return isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, counting those past the limit."""
    names = [str(item) for item in items]
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit} more"


def joined(items: Iterable[object], word: str = "and") -> str:
    """Join items as a sentence does: 'a, b and c'."""
    names = [str(item) for item in items]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {word} {names[-1]}"


def count(number: int, noun: str) -> str:
    """'1 participant', '3 participants'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def unknown(kind: str, value: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the valid ones."""
    names = [str(choice) for choice in choices]
    close = get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    valid = f"Choose from: {listing(names, 30)}." if names else "There are none to choose from."
    return InputError(f"Unknown {kind} {value!r}.{hint} {valid}")
