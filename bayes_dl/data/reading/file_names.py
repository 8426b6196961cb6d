"""Columns that stand in a file's name: by the user's `pattern`, or by the rules of BIDS."""

import re
import unicodedata
from pathlib import Path

from bayes_dl.errors import InputError

_TOKEN = re.compile(r"(\{[^{}]*\}|\*)")
# sub-01_ses-pre_task-bets_run-2_events. A lone sub-01 is an ordinary name.
_BIDS = re.compile(r"sub-[A-Za-z0-9+]+(?:(?:_[a-z]+-[A-Za-z0-9+]+)+(?:_[a-z]+)?|_events|_beh)")


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def bids_fields(path: Path) -> dict[str, str]:
    """Give the entities of a BIDS name, or nothing. The participant keeps its `sub-`, as BIDS has it."""
    if not _BIDS.fullmatch(_stem(path)):
        return {}
    subject, *entities = _stem(path).split("_")
    fields = {"participant": subject}
    for entity in entities:
        name, _, value = entity.partition("-")
        if value:
            fields["session" if name == "ses" else name] = value
    return fields


class Pattern:
    """A template of paths, such as `{group}/{participant}_*.csv`. It matches their ends, in any case."""

    def __init__(self, text: object) -> None:
        example = "such as '{participant}_{session}.csv'"
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"pattern (--pattern) takes the form of the files' names, {example}.")
        self.text = text.strip().replace("\\", "/").removeprefix("./")
        self.depth = self.text.count("/") + 1
        pieces = _TOKEN.split(unicodedata.normalize("NFC", self.text))
        literals = pieces[::2]
        # `{}` is the same as `*`.
        self._tokens = [token.strip("{}* ") for token in pieces[1::2]]
        self.fields = [name for name in self._tokens if name]
        are_apart = all(literals[1:-1]) and not any(set("{}") & set(literal) for literal in literals)
        if not are_apart or len(set(self.fields)) < len(self.fields) or len(self._tokens) > 10:
            raise InputError(
                "In pattern (--pattern), write each field once, in braces, and with some text between it "
                f"and the next, {example}, and not {text!r}."
            )
        self._shortest = self._compiled(literals, "?")
        self._longest = self._compiled(literals, "")

    def _compiled(self, literals: list[str], reluctance: str) -> re.Pattern[str]:
        expression = re.escape(literals[0])
        for name, literal in zip(self._tokens, literals[1:], strict=True):
            expression += f"([^/]+{reluctance})" if name else "[^/]*?"
            expression += re.escape(literal)
        return re.compile(expression, re.IGNORECASE)

    def _end_of(self, path: Path) -> str | None:
        """Give the end of a path if it fits, with its suffix only if the pattern has one."""
        *folders, name = path.absolute().parts[-self.depth :]
        has_suffix = re.search(r"\.(\w{1,6}|\*)$", self.text)
        # macOS stores an accent in a file's name as a character of its own; typed text does not.
        end = unicodedata.normalize("NFC", "/".join([*folders, name if has_suffix else _stem(path)]))
        return end if self._shortest.fullmatch(end) else None

    def fits(self, path: Path) -> bool:
        return self._end_of(path) is not None

    def fields_of(self, path: Path) -> dict[str, str]:
        """Give the values of the fields. Beside a `*`, each is as short as it can be."""
        end = self._end_of(path) or ""
        shortest = self._shortest.fullmatch(end)
        longest = self._longest.fullmatch(end)
        if not end or not shortest or not longest:
            raise InputError(f"{path} does not fit the pattern {self.text!r}. Correct it, or leave it out.")
        if all(self._tokens) and shortest.groups() != longest.groups():
            raise InputError(
                f"{path} fits the pattern {self.text!r} in two ways: as {shortest.groups()} and as "
                f"{longest.groups()}. Give each part of the name a field, and join two with "
                "columns={'participant': 'site+id'} (--columns participant=site+id)."
            )
        return dict(zip(self.fields, map(str.strip, shortest.groups()), strict=True))
