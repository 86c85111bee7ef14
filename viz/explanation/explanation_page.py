"""An explanation as HTML for a notebook cell.

An untrusted notebook strips `<style>` and `<math>`. So each formula is there twice: in plain tags,
and in MathML that stays hidden unless the style sheet has come through.
"""

import math
from collections.abc import Iterator, Sequence
from html import escape

from chalkgrad.engine.diagnosis.findings import Findings

from ..maths.typesetting import Formula
from ..pages.sandbox import asset
from ..style import PALETTES, number, sign_role
from .derivation import Derivation
from .source_factors import LineFactor
from .working import Section

_COLOURS = ("positive", "negative", "mark")


def page(
    headline: Formula, reason: Formula, findings: Findings, working: Derivation, picture: str
) -> str:
    parts = []
    if working.rows:
        parts += [_title(working.rows_title), _table("paths", _path_rows(working))]
        if working.lines:
            parts += [_title(working.lines_title), _table("lines", map(_line, working.lines))]
        parts.append(f'<p class="picture">{picture}</p>')
    return _page(headline, reason, findings, working.sections, parts)


def array_page(
    headline: Formula,
    reason: Formula,
    findings: Findings,
    sections: list[Section],
    code: Sequence[str],
) -> str:
    lines = escape("\n".join(code))
    parts = [_title("In NumPy"), f'<pre class="numpy">{lines}</pre>'] if code else []
    return _page(headline, reason, findings, sections, parts)


def _page(
    headline: Formula, reason: Formula, findings: Findings, sections: list[Section], rest: list[str]
) -> str:
    parts = [
        f'<p class="headline"><b>{_math(headline)}</b><span class="plain">: </span>'
        f'<span class="aside">{reason.html}</span></p>',
        *(f'<p class="finding"><b>{f.kind}</b> {f.html}</p>' for f in findings),
        *map(_section, sections),
        *rest,
    ]
    # MathJax would otherwise typeset whatever lies between two labels that hold a $.
    classes = "chalkgrad-why tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{_style()}</style>{"".join(parts)}</div>'


def _style() -> str:
    light, dark = (
        ";".join(f"--{role}:{PALETTES[theme][role]}" for role in _COLOURS)
        for theme in ("light", "dark")
    )
    sheet = asset(__package__, "explanation.css")
    # A style sheet reaches the whole notebook, so it must pass over outputs that lost their own.
    sheet = sheet.replace(".chalkgrad-why", ".chalkgrad-why:has(> style)")
    return " ".join(
        sheet.replace("--light: colours", light).replace("--dark: colours", dark).split()
    )


def _math(formula: Formula, display: bool = True) -> str:
    typeset = f'<math displaystyle="{str(display).lower()}">{formula.element}</math>'
    return (
        f'<span class="plain">{formula.html}</span>'
        f'<span class="typeset" style="display:none">{typeset}</span>'
    )


def _title(html: str) -> str:
    return f'<p class="title"><b>{html}</b></p>'


def _cell(html: str, kind: str, align: str = "left") -> str:
    return f'<td class="{kind}" style="text-align:{align}">{html}</td>'


def _table(kind: str, rows: Iterator[str]) -> str:
    body = "".join(f'<tr style="background-color:transparent">{row}</tr>' for row in rows)
    return f'<div class="scroll"><table class="{kind}" style="margin-left:0">{body}</table></div>'


def _section(section: Section) -> str:
    rows = (
        _cell("" if place else _math(left), "left", "right")
        + _cell(_math(relation), "relation")
        + _cell(_math(right) + (_note(note) if note and not place else ""), "right")
        for left, rights, note, relation in section.equations
        for place, right in enumerate(rights)
    )
    return _title(section.title.html) + _table("working", rows)


def _note(note: Formula) -> str:
    """Beside its own line: a column of notes would be squeezed by the widest row of matrices."""
    return f' <span class="aside note">{note.html}</span>'


def _line(line: LineFactor) -> str:
    return (
        _cell(line.factor.replace(" -", " −"), "factor")
        + _cell(f"<code>{escape(line.code)}</code>", "code")
        + _cell(escape(line.place), "aside")
    )


def _path_rows(working: Derivation) -> Iterator[str]:
    largest = max((abs(x) for x in working.values if math.isfinite(x)), default=0.0)

    def share(value: float) -> str:
        width = 100 * abs(value) / largest if largest and math.isfinite(value) else 0
        shown = number(value, working.digits, signed=True).replace("-", "−", value < 0)
        bar = f'<div class="bar" style="width:{width:.0f}%"></div>'
        return _cell(f"<b>{shown}</b>{bar}", f"share {sign_role(value)}")

    for row in working.rows:
        note = row.note and f"({row.note})"
        lines = [f'{_math(row.route, False)} <span class="aside">{note}</span>']
        if working.is_sum:
            products = {each.text: each for each in (row.symbols, row.numbers)}.values()
            lines.append(
                " ".join(f'<span class="product">= {_math(p, False)}</span>' for p in products)
            )
        yield share(row.value) + _cell("".join(f"<div>{line}</div>" for line in lines), "route")
    if working.rest:
        yield share(working.values[-1]) + _cell(working.rest.html, "aside")
