"""One thing, a list or a dict: how every function that takes several fits or models labels them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bayes_dl.errors import InputError, listing


def as_list(given: Any) -> list[Any]:
    """Return the items of a list, the values of a dict, or one thing as a list of one."""
    if isinstance(given, Mapping):
        return list(given.values())
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def by_label[T](
    given: Any,
    convert: Callable[[Any], T],
    name_of: Callable[[T], str],
    noun: str,
    *,
    number_repeats: bool = False,
) -> dict[str, T]:
    """Label what a user gave: a dict's values by its keys, and anything else by its own name.

    Args:
        given: One thing, several in a list, or a dict by label.
        convert: Makes the wanted object of each thing, or raises an `InputError` if it cannot.
        name_of: Gives the name of a converted thing.
        noun: What messages call one of the things, such as "model".
        number_repeats: Tell things of one name apart as "name (1)" and "name (2)", and do not refuse them.
    """
    things = [convert(thing) for thing in as_list(given)]
    if not things:
        raise InputError(f"Give at least one {noun}.")
    if isinstance(given, Mapping):
        labels = [str(key) for key in given]
    else:
        labels = [name_of(thing) for thing in things]

    repeated = sorted(label for label, times in Counter(labels).items() if times > 1)
    if repeated and not number_repeats:
        raise InputError(
            f"More than one {noun} is called {listing(repeated)}. "
            "List it once, or pass a dict with a label for each."
        )
    return {
        f"{label} ({position})" if label in repeated else label: thing
        for position, (label, thing) in enumerate(zip(labels, things, strict=True), 1)
    }
