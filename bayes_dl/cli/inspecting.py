"""`check`, `models` and `fetch`: the commands that fit nothing."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bayes_dl.cli import options as o


@o.reads_trials()
def check(files: o.Files, reading: dict[str, Any]) -> None:
    """Show how files are read, and anything suspicious."""
    from bayes_dl.api.battery import describe_parts

    print("\n\n".join(part.full() for part in describe_parts(o.source_of(files), **reading)))


def models(
    name: Annotated[str | None, Argument(help="Print this model's card, to copy and change.")] = None,
    paradigm: Annotated[str | None, Option(metavar="NAME", help="List only this paradigm's models.")] = None,
) -> None:
    """List the model cards, by paradigm."""
    from bayes_dl.modelling.card import built_in_cards, find_card, read_text

    if name is not None:
        print(read_text(find_card(name).path), end="")
        return
    from bayes_dl.api.model import get_model
    from bayes_dl.paradigms import find_paradigm, paradigm_names

    for kind in paradigm_names() if paradigm is None else [find_paradigm(paradigm).name]:
        rows = [("model", "alias", "parameters", "what it is")]
        for card in (card for card in built_in_cards() if card.paradigm == kind):
            definition = get_model(card.name)._definition
            parameters = " ".join(definition.parameters)
            rows.append(
                (card.name, ", ".join(card.aliases), parameters, ", ".join(definition.titles.values()))
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        print(f"--paradigm {kind}", *lines, "", sep="\n")
    print("Every fit is also set against two baselines: random, and Bernoulli (the person's own shares).")


def fetch(
    name: Annotated[str, Argument(help="ahn2014 or steingroever2015.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Files go in DIR/NAME. Default: your cache.")
    ] = None,
) -> None:
    """Download a public data set, and print its citation."""
    from bayes_dl.data.fetch import DATA_SETS, credit, download
    from bayes_dl.data.text import shell_word

    folder = download(name, folder=out)
    print(f"The files are in {folder}\n{credit(folder.name)}")
    labelled = [f"{group}={folder / file}" for group, file in DATA_SETS[folder.name].groups.items()]
    files = ["--label", "group", *labelled] if labelled else [str(folder)]
    print(f"To read them: bayes-dl check {' '.join(map(shell_word, files))}")
