"""Which code is running. The version does not say, since it stays the same while someone works on it."""

import hashlib
import time
from functools import cache
from pathlib import Path

# The package imports this module before any other.
IMPORTED_AT = time.time()


@cache
def _files() -> list[Path]:
    return sorted(Path(__file__).parent.rglob("*.py"))


@cache
def _digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in _files())).hexdigest()


def source_digest() -> str | None:
    """Give a digest of the package's files, or None if they have changed since it was imported."""
    if all(path.exists() and path.stat().st_mtime <= IMPORTED_AT for path in _files()):
        return _digest()
    return None
