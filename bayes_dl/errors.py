"""What the package raises and warns, and the wording that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data, model or options cannot be used. The message names the cause and what to do."""


class ResultWarning(UserWarning):
    """A result was produced, but something about it should be read before it is trusted."""


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, counting those past the limit."""
    names = [str(item) for item in items]
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit} more"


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
