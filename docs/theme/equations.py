"""Typeset equations as MathML while the site is built, so that pages need no script and no network."""

import html
import re

from latex2mathml.converter import convert

# What pymdownx.arithmatex makes of $...$ and $$...$$.
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def typeset(match: re.Match[str]) -> str:
    tag, latex = match[1], html.unescape(match[2])
    mathml = convert(latex, display="block" if tag == "div" else "inline")
    if "\\" in mathml:
        raise ValueError(f"This equation has a command that cannot be typeset: {latex}")
    return f'<{tag} class="equation">{mathml}</{tag}>'


def on_page_content(content: str, **_: object) -> str:
    return EQUATION.sub(typeset, content)
