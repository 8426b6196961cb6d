"""From an analysis's tables to the report's files."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bayes_dl.data.text import printable
from bayes_dl.inference.workers import Workers
from bayes_dl.report.blocks import Chart, TextTable
from bayes_dl.report.export import latex, markdown
from bayes_dl.report.figures import pdf, svg_panels
from bayes_dl.report.glossary import Glossary
from bayes_dl.report.sections import headline, sections, short_answer
from bayes_dl.report.study import Study


def answer_in_words(tables: Mapping[str, pd.DataFrame], context: Mapping[str, Any]) -> list[str]:
    """What the terminal ends with, in the report's own sentences."""
    return short_answer(Study(tables, context))


def _pictures(chart: Chart) -> tuple[list[tuple[str, str]], bytes]:
    return svg_panels(chart), pdf(chart)


def render(tables: Mapping[str, pd.DataFrame], context: Mapping[str, Any]) -> dict[str, bytes]:
    """The files by their names relative to the folder. The same input gives the same bytes."""
    study = Study(tables, context)
    content = sections(study)
    blocks = [block for section in content for block in section.blocks]
    charts = [block for block in blocks if isinstance(block, Chart)]
    drawn = dict(zip(charts, context.get("workers", Workers(1)).map(_pictures, charts), strict=True))
    environment = Environment(
        loader=PackageLoader("bayes_dl.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    page = environment.get_template("report.html.j2").render(
        glossary=Glossary(),
        sections=content,
        headline=headline(study),
        simulated=study.run["simulated"],
        svg_panels=lambda chart: drawn[chart][0],
    )
    files = {"report.html": page.encode()}
    files |= {f"figures/{chart.name}.pdf": whole for chart, (_, whole) in drawn.items()}
    exported = [block for block in blocks if isinstance(block, TextTable) and block.file]
    for name in dict.fromkeys(table.file for table in exported):
        own = [table for table in exported if table.file == name]
        files |= {f"tables/{name}.tex": latex(own).encode(), f"tables/{name}.md": markdown(own).encode()}
    return files
