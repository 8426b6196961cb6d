"""The section on methods: the text for a paper, and the table of ranges and priors."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.display.blocks import Block, Paragraph, TextTable, sentences
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.report.study import Study
from bayes_dl.report.wording.methods.comparison import (
    comparison_sentences,
    generalization_sentences,
    group_sentences,
    simulation_sentences,
)
from bayes_dl.report.wording.methods.data import data_sentences
from bayes_dl.report.wording.methods.estimation import between_people, estimation_sentences
from bayes_dl.report.wording.methods.models import (
    model_sentences,
    response_sentences,
    within_run_sentences,
)


def methods_section(study: Study) -> list[Block]:
    return [*methods_text(study), _priors_table(study)]


def methods_text(study: Study) -> list[Paragraph]:
    """Write a paragraph on each topic that applies."""
    topics = {
        "Data and models.": [*data_sentences(study), *model_sentences(study)],
        "Responses.": response_sentences(study),
        "Changes within a run.": within_run_sentences(study),
        "Estimation.": estimation_sentences(study),
        "Comparison.": [*comparison_sentences(study), *generalization_sentences(study)],
        "Simulation.": simulation_sentences(study),
        "Groups and effects.": group_sentences(study),
        "Software.": _software(study),
    }
    paragraphs = [Paragraph(sentences(*texts), lead) for lead, texts in topics.items()]
    return [paragraph for paragraph in paragraphs if paragraph.text]


def _software(study: Study) -> Iterator[str]:
    libraries = ", ".join(
        f"{name} {version}" for name, version in study.versions.items() if name != "bayes_dl"
    )
    yield f"The analysis used bayes_dl {study.versions['bayes_dl']} ({libraries}), with seed {study.seed}."


def _extent(parameter: Parameter) -> str:
    if parameter.fixed is not None:
        return f"fixed at {parameter.fixed:g}"
    if parameter.range:
        return "{:g} to {:g}".format(*parameter.range)
    if parameter.link == "log":
        return f"positive, {parameter.scale:g} times e to the latent value"
    return f"real, {parameter.scale:g} times the latent value"


def _priors_table(study: Study) -> TextTable:
    """Make a line for each parameter, with the models in which it is the same."""
    roles = {}
    if study.methods != ["mle"]:
        roles["Latent prior"] = "mu"
    if "hierarchical" in study.methods:
        roles["Prior on sigma"] = "sigma"
    if between_people(study) or study.joint == "correlated":
        roles["Prior on effects"] = "effect"
    models_by_line: dict[tuple[str, ...], list[str]] = {}
    for model, definition in study.models.items():
        for name, parameter in definition.declared.items():
            is_free = parameter.fixed is None
            priors = [str(prior_of(parameter, role)) if is_free else "" for role in roles.values()]
            line = (name, parameter.meaning, _extent(parameter), *priors)
            models_by_line.setdefault(line, []).append(model)
    lines = [[*line, ", ".join(models)] for line, models in models_by_line.items()]
    frame = pd.DataFrame(lines, columns=["Parameter", "Meaning", "Range", *roles, "Models"])
    return TextTable("Ranges and priors", frame, labels=frame.shape[1], file="priors")
