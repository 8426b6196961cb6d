"""The command line that the benchmarks and the validation share: named studies that print Markdown tables."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any


def cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [
        columns,
        ["---"] * len(columns),
        *([cell(row.get(name, "")) for name in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run_named(description: str, studies: Iterable[Callable[[], Sequence[Mapping[str, Any]]]]) -> None:
    by_name = {study.__name__: study for study in studies}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", choices=list(by_name))
    names = parser.parse_args().names or by_name
    if "BAYES_DL_DATA" not in os.environ:
        parser.error("set BAYES_DL_DATA to the folder that holds data/ and reference/")
    for name in names:
        print(f"\n## {name}\n\n{by_name[name].__doc__}", flush=True)
        print(f"\n{markdown(by_name[name]())}", flush=True)
