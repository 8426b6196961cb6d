"""Compare what an example prints with what its page shows: the words exactly, the numbers within their error.

Another processor's rounding moves a sampler as another seed would. So each number's tolerance is measured,
from reruns with other random streams. Tolerances are kept as text too: the output, with each number replaced
by how far it may move.
"""

import difflib
import re
from decimal import Decimal

import numpy as np
from scipy import stats

# The digits in a name, such as sim007 or G2, are part of a word.
NUMBER = re.compile(r"(?<![\w.])[-\N{MINUS SIGN}]?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:e[-+]?\d+)?")
BREAK_AFTER_HYPHEN = re.compile(r"(?<=\w-)\n +")
# The chance that one number leaves its tolerance by luck. A few hundred of the manual's numbers can move.
FALSE_ALARM = 2e-5


def words(text):
    """The text's words, with # for each number. Spacing is left out, since it follows the numbers' widths."""
    unwrapped = BREAK_AFTER_HYPHEN.sub("", text)
    return NUMBER.sub("#", unwrapped).split()


def numbers(text):
    """The text's numbers, as decimals that remember their last digit."""
    return [
        Decimal(number.replace(",", "").replace("\N{MINUS SIGN}", "-")) for number in NUMBER.findall(text)
    ]


def contains(text, phrase):
    """Whether the phrase is in the text, whatever the spacing and the numbers."""
    return " ".join(words(phrase)) in " ".join(words(text))


def changed_words(before, after):
    """A line for each place where two texts differ in more than their numbers."""
    old = words(before)
    new = words(after)
    changes = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        if kind != "equal":
            place = " ".join(old[:start][-4:])
            changes.append(
                f"After {place!r}, {' '.join(old[start:end])!r} became {' '.join(new[new_start:new_end])!r}."
            )
    return changes


def differences(shown, printed, tolerances):
    """A line for each way in which the printed text departs from the shown one. Empty if they agree."""
    if changes := changed_words(shown, printed):
        return changes
    return [
        f"{old} became {new}, but may move by only {float(tolerance):g}."
        for old, new, tolerance in zip(numbers(shown), numbers(printed), numbers(tolerances), strict=True)
        if abs(new - old) > tolerance
    ]


def measure_tolerances(outputs, sampled):
    """The first of several outputs with the same words, with each number replaced by its tolerance.

    The difference between two runs has an SD of sqrt(2) times that of one. Student's t allows for an SD that
    is itself estimated. One unit of the last digit is added for rounding, except to a count that never moved.

    Args:
        sampled: Whether the example drew random numbers. If it did not, and nothing moved, it must be exact.
    """
    by_number = list(zip(*map(numbers, outputs), strict=True))
    is_exact = not sampled and all(len(set(values)) == 1 for values in by_number)
    width = np.sqrt(2) * stats.t.isf(FALSE_ALARM / 2, len(outputs) - 1)
    tolerances = []
    for values in by_number:
        last_digit = 10.0 ** min(value.as_tuple().exponent for value in values)
        is_fixed_count = last_digit == 1 and len(set(values)) == 1
        if is_exact or is_fixed_count:
            tolerances.append(0)
        else:
            tolerances.append(width * np.std(np.array(values, dtype=float), ddof=1) + last_digit)
    return NUMBER.sub(lambda _: f"{tolerances.pop(0):.2g}", outputs[0])
