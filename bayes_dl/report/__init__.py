"""The report."""

from typing import Any


def render(tables: Any, context: Any) -> dict[str, bytes]:
    return {}
