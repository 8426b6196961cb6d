"""From the flags `--formula` and `--spread` to the formulas that the functions take."""

from typing import Any


def formula_of(
    texts: list[str] | None, models: list[Any] | None, source: Any, reading: dict[str, Any]
) -> Any:
    """'~ group' is for every parameter, and 'lambda + c ~ group' for some. A parameter's terms add up."""
    from bayes_dl.api.battery import describe_parts
    from bayes_dl.api.model import definitions, models_for

    sides = []
    for text in texts or ():
        left, right = text.split("~", 1) if "~" in text else ("", text)
        sides.append((left.replace("+", " ").replace(",", " ").split(), right.strip()))

    def formula(name: str | None) -> str:
        return "~ " + " + ".join(dict.fromkeys(terms for names, terms in sides if not names or name in names))

    named = [name for names, _ in sides for name in names]
    if not named:
        return formula(None) if sides else None
    if not all(names for names, _ in sides):
        if not models:
            paradigms = [part.trials.paradigm for part in describe_parts(source, **reading)]
            models = list(dict.fromkeys(name for paradigm in paradigms for name in models_for(paradigm)))
        fitted = definitions(models)
        named += [name for model in fitted.values() for name in model.parameters]
    return {name: formula(name) for name in named}
