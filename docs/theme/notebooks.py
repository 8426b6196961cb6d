"""Add each notebook to the site as a page, from its stored outputs. Nothing is run."""

import json
import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"(?<=\]\()[\w./-]+\.(?:md|ipynb)(?=[#)])")


def notebooks(folder: str) -> list[str]:
    return [path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob(f"{folder}/*.ipynb"))]


def site_path(path: str) -> str:
    """Where a file of the repository is among the site's pages."""
    return path.removeprefix("docs/").replace(".ipynb", ".md")


def shown(output: dict[str, Any]) -> str:
    data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items()}
    if "image/png" in data:
        picture = "".join(data["image/png"].split())
        return f"![The figure that the code above draws](data:image/png;base64,{picture})"
    if "text/html" in data:
        plain = re.sub(r'(?s)<style.*?</style>| (border|class|style)="[^"]*"', "", data["text/html"])
        return f'<div class="printed">{plain}</div>'
    return f"```output\n{data.get('text/plain', ''.join(output.get('text', ''))).rstrip()}\n```"


def as_markdown(path: str) -> str:
    parts, in_solution = [], False
    for cell in json.loads((ROOT / path).read_text("utf-8"))["cells"]:
        solution = "solution" in cell["metadata"].get("tags", ())
        if solution != in_solution:
            opening = '<details class="example" markdown="1"><summary>Show the solution</summary>'
            parts.append(opening if solution else "</details>")
            in_solution = solution
        source = "".join(cell["source"])
        if cell["cell_type"] == "code":
            parts += [f"```python\n{source}\n```", *map(shown, cell["outputs"])]
        else:
            parts.append(source)
    if in_solution:
        parts.append("</details>")
    parts.append(f'<a class="md-button" href="{Path(path).name}" download>Download this notebook</a>')
    return "\n\n".join(parts)


def with_notebooks(entries: list[Any]) -> list[Any]:
    """The navigation, with each folder of notebooks replaced by its pages."""
    expanded: list[Any] = []
    for entry in entries:
        if isinstance(entry, dict):
            ((title, below),) = entry.items()
            expanded.append({title: with_notebooks(below) if isinstance(below, list) else below})
        elif entry.endswith("/"):
            expanded += map(site_path, notebooks(entry))
        else:
            expanded.append(entry)
    return expanded


def on_config(config: MkDocsConfig) -> None:
    config.nav = with_notebooks(config.nav)


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in notebooks("notebooks/*"):
        files.append(File.generated(config, site_path(path), content=as_markdown(path)))
        files.append(File.generated(config, path, abs_src_path=str(ROOT / path)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written to work in the repository, where the notebooks lie beside docs/ and not in it."""
    here = posixpath.dirname(page.file.src_uri)
    origin = here if here.startswith("notebooks/") else posixpath.join("docs", here)

    def moved(link: re.Match[str]) -> str:
        return posixpath.relpath(site_path(posixpath.normpath(posixpath.join(origin, link[0]))), here or ".")

    return LINK.sub(moved, markdown)
