"""Pieces of mathematics, each written at once in LaTeX, in plain text, and in Word's own markup (OMML)."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from xml.sax.saxutils import escape

# The small letters by their names. Omicron looks like an o, and the final sigma serves no formula.
GREEK = {
    unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda"): character
    for character in "αβγδεζηθικλμνξπρστυφχψω"
}


@dataclass(frozen=True)
class Maths:
    """A formula, or a piece of one. Adding two sets them side by side."""

    latex: str = ""
    text: str = ""
    word: str = ""

    def __add__(self, other: "Maths") -> "Maths":
        return Maths(self.latex + other.latex, self.text + other.text, self.word + other.word)

    def __str__(self) -> str:
        return self.text

    def join(self, pieces: Iterable["Maths"]) -> "Maths":
        """Set the pieces side by side, with this one between them."""
        first, *others = pieces
        return sum((self + piece for piece in others), first)


def _run(characters: str, style: str = "") -> str:
    settings = f"<m:rPr>{style}</m:rPr>" if style else ""
    return f'<m:r>{settings}<m:t xml:space="preserve">{escape(characters)}</m:t></m:r>'


def _element(tag: str, settings: str = "", **parts: Maths) -> str:
    """Write an element of OMML, which has its settings first and then its parts by name."""
    inside = "".join(f"<m:{name}>{part.word}</m:{name}>" for name, part in parts.items())
    return f"<m:{tag}><m:{tag}Pr>{settings}</m:{tag}Pr>{inside}</m:{tag}>"


def sign(latex: str, text: str, character: str) -> Maths:
    """Make a sign from its three spellings."""
    return Maths(latex, text, _run(character))


def letter(name: str) -> Maths:
    """Write a Latin letter, or a Greek one that is given by its name."""
    return sign(f"\\{name} ", name, GREEK[name]) if name in GREEK else sign(name, name, name)


def words(text: str) -> Maths:
    """Write words upright. Names come from users, so all but letters and digits become spaces."""
    plain = "".join(character if character.isalnum() else " " for character in text)
    return Maths(rf"\text{{{plain}}}", plain, _run(plain, "<m:nor/>"))


def operator(name: str) -> Maths:
    """Write the name of a function, such as exp."""
    return Maths(rf"\operatorname{{{name}}}", name, _run(name, '<m:sty m:val="p"/>'))


def numeral(value: float) -> Maths:
    """Write a number that is not negative."""
    if value == float("inf"):
        return sign(r"\infty ", "inf", "∞")
    text = f"{value:.6g}"
    digits, _, exponent = text.partition("e")
    if not exponent:
        return sign(text, text, text)
    power = f"{int(exponent)}"
    written = sign(digits, "", digits) + DOT + raised(numeral(10), sign(power, "", power))
    return Maths(written.latex, text, written.word)


def spelled(maths: Maths, text: str) -> Maths:
    """Give a piece another spelling in plain text."""
    return Maths(maths.latex, text, maths.word)


def lowered(base: Maths, below: Maths) -> Maths:
    """Add a subscript."""
    word = _element("sSub", e=base, sub=below)
    return Maths(f"{base.latex}_{{{below.latex}}}", f"{base.text}[{below.text}]", word)


def raised(base: Maths, above: Maths) -> Maths:
    """Add an exponent."""
    word = _element("sSup", e=base, sup=above)
    return Maths(f"{base.latex}^{{{above.latex}}}", f"{base.text}^{above.text}", word)


def fraction(above: Maths, below: Maths) -> Maths:
    """Set one piece over another."""
    word = _element("f", num=above, den=below)
    return Maths(rf"\frac{{{above.latex}}}{{{below.latex}}}", f"{above.text} / {below.text}", word)


def root(inside: Maths) -> Maths:
    """Write a square root."""
    word = _element("rad", '<m:degHide m:val="1"/>', deg=Maths(), e=inside)
    return Maths(rf"\sqrt{{{inside.latex}}}", f"sqrt({inside.text})", word)


def _fenced(inside: Maths, left: str, right: str) -> str:
    return _element("d", f'<m:begChr m:val="{left}"/><m:endChr m:val="{right}"/>', e=inside)


def bracketed(inside: Maths, pair: str = "()") -> Maths:
    """Put a piece between two brackets or bars, which grow if it is tall."""
    left = pair[0]
    right = pair[1]
    is_tall = any(command in inside.latex for command in (r"\frac", r"\sum", r"\prod"))
    # At the start of a row, a bare square bracket would be read as an option of the line break.
    if is_tall or left != "(":
        latex = rf"\left{left}{inside.latex}\right{right}"
    else:
        latex = f"{left}{inside.latex}{right}"
    return Maths(latex, f"{left}{inside.text}{right}", _fenced(inside, left, right))


def over_all(name: str, limits: Maths, inside: Maths) -> Maths:
    """Write the "sum", "prod" or "max" of a piece over an index."""
    if name == "max":
        word = _element("limLow", e=operator(name), lim=limits) + inside.word
    else:
        settings = f'<m:chr m:val="{"∑" if name == "sum" else "∏"}"/><m:supHide m:val="1"/>'
        word = _element("nary", settings, sub=limits, sup=Maths(), e=inside)
    return Maths(rf"\{name}_{{{limits.latex}}} {inside.latex}", f"{name}({inside.text} over {limits})", word)


def cases(rows: Sequence[tuple[Maths, Maths | None]]) -> Maths:
    """Write values, each with its condition. The last has none."""
    cells = [(value, words("otherwise") if when is None else words("if ") + when) for value, when in rows]
    latex = r" \\ ".join(f"{value.latex} & {when.latex}" for value, when in cells)
    text = ", else ".join(value.text if when is None else f"{value} if {when}" for value, when in rows)
    grid = "".join(f"<m:mr><m:e>{value.word}</m:e><m:e>{when.word}</m:e></m:mr>" for value, when in cells)
    columns = '<m:mcs><m:mc><m:mcPr><m:count m:val="2"/><m:mcJc m:val="left"/></m:mcPr></m:mc></m:mcs>'
    matrix = Maths(word=f"<m:m><m:mPr>{columns}</m:mPr>{grid}</m:m>")
    return Maths(rf"\begin{{cases}} {latex} \end{{cases}}", text, _fenced(matrix, "{", ""))


COMMA = sign(",", ", ", ",")
DOT = sign(r" \cdot ", " * ", "⋅")
# Symbols are multiplied by standing side by side.
TIMES = sign(r"\,", " * ", "\N{THIN SPACE}")
GAP = sign(r"\qquad ", "   ", "\N{EM SPACE}\N{EM SPACE}")
