"""Who is searched on, and who is kept out of the search to test its winner."""

from collections.abc import Iterable, Sequence
from numbers import Real

import numpy as np

from bayes_dl.errors import InputError, count, unknown
from bayes_dl.inference.seeds import stream
from bayes_dl.modelling.runs import Runs

FEWEST_SEARCHED = 10
# A standard error over people needs a few.
FEWEST_TESTED = 5


def contents(runs: Runs) -> dict[str, bytes]:
    """Return each person's choices and outcomes, in a form that is equal only for exact duplicates."""
    columns = np.stack([runs.values[name] for name, _ in runs.layout.columns if name != "block"], axis=-1)
    played = runs.played
    # Adding 0 turns -0.0 into 0.0.
    return {name: (columns[i, played[i]] + 0.0).tobytes() for i, name in enumerate(runs.participants)}


def people_set_aside(runs: Runs, wanted: float | Iterable[str], seed: int) -> tuple[str, ...]:
    """Pick a share of the people at random, or take those named. Exact duplicates stay together.

    The pick depends on the seed and the ids alone, and not on their order in the file.
    """
    content = contents(runs)
    distinct = list(dict.fromkeys(content[name] for name in sorted(content)))
    if isinstance(wanted, Real):
        if not 0 <= float(wanted) < 1:
            raise InputError(f"set_aside is a share from 0 to below 1, or a list of ids, not {wanted!r}.")
        order = stream(seed, "set aside").permutation(len(distinct))
        picked = {distinct[i] for i in order[: round(len(distinct) * float(wanted))]}
    else:
        picked = {content[name] for name in _known(wanted, runs.participants)}

    if len(distinct) - len(picked) < FEWEST_SEARCHED:
        raise InputError(
            f"A search needs at least {FEWEST_SEARCHED} people besides those set aside, and has "
            f"{len(distinct) - len(picked)}. With so few, compare a few models that you choose beforehand."
        )
    is_wanted = not isinstance(wanted, Real) or wanted != 0
    if is_wanted and len(picked) < FEWEST_TESTED:
        raise InputError(
            f"Only {count(len(picked), 'participant')} would be set aside, and a test of the winner needs "
            f"{FEWEST_TESTED}. Raise set_aside, or give 0 to search without a test."
        )
    return tuple(name for name in runs.participants if content[name] in picked)


def _known(names: object, participants: Sequence[str]) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"set_aside is a share from 0 to below 1, or a list of ids, not {names!r}.")
    wanted = [str(name) for name in names]
    for name in wanted:
        if name not in participants:
            raise unknown("participant to set aside,", name, participants)
    return wanted
