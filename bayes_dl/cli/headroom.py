"""`headroom`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import bayes_dl as bdl
from bayes_dl.errors import InputError

if TYPE_CHECKING:
    from bayes_dl.api.fits import Fit


def headroom(
    fits: Annotated[
        list[Path],
        Argument(metavar="FIT...", help="Saved hierarchical fits of the same choices, or a results folder."),
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="A CSV file for the table.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Default: the first fit's.")] = None,
) -> None:
    """Set fits beside a recurrent network, to see how much they leave unpredicted."""
    from bayes_dl.data.text import write_csv
    from bayes_dl.evaluation.table_spec import gather

    if out is not None and out.suffix.lower() != ".csv":
        raise InputError(f"--out must end in .csv, so that it cannot replace a fit. It is {str(out)!r}.")
    if out is not None and not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent} to write {out.name} to.")
    is_folder = len(fits) == 1 and fits[0].is_dir()
    places = _in_folder(fits[0]) if is_folder else {(None, None): _in_files(fits)}
    found = []
    for (group, task), rivals in places.items():
        result = bdl.headroom(rivals, seed=seed)
        if len(places) > 1:
            print(_heading(group, task))
        print(result, end="\n\n")
        found.append({"headroom": result.table if group is None else result.table.assign(group=group)})
    if out is not None:
        write_csv(gather(found)["headroom"], out)


def _heading(group: str | None, task: str | None) -> str:
    from bayes_dl.data.text import printable

    return printable(", ".join(part for part in (group, task) if part)) + ":"


def _in_files(paths: list[Path]) -> "dict[str, Fit]":
    """Label each fit by its model, or by its file where two are of one model."""
    from bayes_dl.api.fits import Fit

    loaded = {}
    for path in paths:
        fit = bdl.load(path)
        if not isinstance(fit, Fit):
            raise InputError(f"{path} holds a mixture. Give the fits of its models.")
        loaded[str(path)] = fit
    by_model = {fit.model.name: fit for fit in loaded.values()}
    return by_model if len(by_model) == len(loaded) else loaded


def _in_folder(path: Path) -> "dict[tuple[str | None, str | None], dict[str, Fit]]":
    """Load a study's hierarchical fits of choices, by their group and task."""
    from bayes_dl.api.fits import Fit
    from bayes_dl.evaluation.headroom.measure import scores_only_choices
    from bayes_dl.inference.record import FitRecord
    from bayes_dl.study.folder import Folder
    from bayes_dl.study.saved import saved_fit

    places: dict[tuple[str | None, str | None], dict[str, Fit]] = {}
    with Folder(path) as folder:
        if folder.earlier_run is None:
            raise InputError(f"{path} holds no results of `bayes-dl analyze`. Give such a folder, or fits.")
        folder.run = folder.earlier_run
        for entry in folder.run.fits:
            record = saved_fit(folder, entry) if entry.method == "hierarchical" else None
            if isinstance(record, FitRecord) and scores_only_choices(record.problem):
                places.setdefault((entry.group, record.problem.task), {})[entry.model] = Fit(record)
    if not places:
        raise InputError(f"{path} holds no hierarchical fit of choices alone, which headroom needs.")
    return places
