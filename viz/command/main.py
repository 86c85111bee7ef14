"""The `chalkgrad` command. Each option imports what it needs, so that the rest start quickly."""

import argparse
import io
import json
import math
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from chalkgrad.engine import Value
from chalkgrad.engine.graph.names import typed_variables
from chalkgrad.engine.ops.entrywise import entries, entrywise
from chalkgrad.engine.plumbing.files import write_file

from ..style import check_looks, number
from .array_arithmetic import Quantity, is_array, shape_words
from .console import FOUND_WRONG, MISTAKE, Parser, say, warn
from .formula_parser import LIST_CALLS, Script, functions
from .pasted import plain

if TYPE_CHECKING:
    from chalkgrad.engine.check.point.report import Report

    from ..explanation.array_explanation import ArrayExplanation
    from ..explanation.explain import Explanation
    from ..stepper.step_through import Stepper

_EXAMPLES = """examples:
  chalkgrad "tanh(w*x + b)" w=-3 x=2 b=6.88 -o neuron.svg
  chalkgrad "z = w*x + b; a = sigmoid(z); (a - y)**2 / 2" w=0.6 x=1 b=0.9 y=0
  chalkgrad "z = W @ x; sum(tanh(z))" "W=[[1,2],[3,4]]" "x=[0.5,-0.5]" --explain W
  chalkgrad check engine.py:Value      (test your own class; this runs the file)
  chalkgrad check submissions/ --csv marks.csv
"""
_PICTURES, _PAGES = (".svg", ".png", ".pdf", ".dot"), (".html", ".htm", ".tex")
_OPTION = re.compile(r"-[oh]|--[a-z][-a-z]*(=.*)?|-o.*\.(svg|png|pdf|dot|tex|html?)", re.DOTALL)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if [word for word in words if word != "--json"][:1] == ["check"]:
            from .marking.check_command import check_command

            words.remove("check")
            return check_command(words)
        return _differentiate(words)
    except (ValueError, OSError, RuntimeError) as mistake:
        warn(str(mistake))
        return MISTAKE
    except KeyboardInterrupt:
        return 130


def _formula_options() -> Parser:
    names = ", ".join([*functions(), *LIST_CALLS.values()])
    parser = Parser(
        prog="chalkgrad",
        usage="%(prog)s FORMULA [NAME=VALUE ...] [options]\n       %(prog)s check PATH... [...]",
        description="Print a formula's forward pass, its backward pass, and its gradients.",
        epilog=f"{_EXAMPLES}\n{textwrap.fill(f'functions: {names}', 79)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    files = "save the graph (.svg .png .pdf .dot), or its steps as a page (.html) or a table (.tex)"
    add("-o", "--output", metavar="FILE", action="append", default=[], help=files)
    add("--frames", metavar="FOLDER", help="save a picture of each step, for slides")
    add("--hide", choices=("grad", "results", "all"), help="leave these blank in what -o saves")
    add("--digits", metavar="N", type=int, help="how many significant digits to show")
    paths = "show this gradient as a sum over paths, or an array's in matrices"
    add("--explain", metavar="NAME", action="append", default=[], help=paths)
    add("--check", action="store_true", help="compare the gradients with high-precision slopes")
    add("--json", action="store_true", help="print the value and gradients in full, as JSON")
    add("--version", action="store_true", help="print the version")
    return parser


def _shield(word: str) -> str:
    """Keep argparse from taking "-x**2" for an option, and mend an option's pasted dash."""
    mended = re.sub("^[–—](?=[a-z]{4})", "--", word)
    mended = re.sub("^[–—]o$", "-o", mended)
    if re.fullmatch("-o|--(json|check|explain|output|hide|digits|frames|help|version)", mended):
        return mended
    return f" {word}" if word.startswith("-") and not _OPTION.fullmatch(word) else word


def _differentiate(words: list[str]) -> int:
    parser = _formula_options()
    options = parser.parse_intermixed_args([_shield(word) for word in words if word != "--"])
    if options.version:
        from importlib.metadata import version

        say(f"chalkgrad {version('chalkgrad')}", sys.stdout)
        return 0
    if not options.words:
        parser.error('give a formula and its values, as in chalkgrad "x * y" x=2 y=3')
    # The formula is the first word that is more than a plain value.
    is_value = [bool(re.fullmatch(r"\w+=[-+.\de\[\], ]+", plain(word))) for word in options.words]
    text = options.words.pop(0 if all(is_value) else is_value.index(False))
    formula = Script(text, " ".join(options.words))
    for path in options.output:
        if Path(path).suffix.lower() not in _PICTURES + _PAGES:
            raise ValueError(
                f"cannot save {path!r}: end it with {', '.join(_PICTURES)}, .tex or .html"
            )
    if options.hide and not options.output:
        parser.error("--hide leaves blanks in a file, so give one, as in -o problem.pdf")
    check_looks(None, digits=4 if options.digits is None else options.digits)

    leaves = {
        name: Value.array(x, label=name) if is_array(x) else Value(x, label=name)
        for name, x in formula.point.items()
    }
    root, known = _result(formula, leaves)
    root.backward()
    # So that an array keeps its shape, even if the result uses only some of its entries.
    with typed_variables({name: x for name, x in (known | leaves).items() if name and is_array(x)}):
        return _show(options, formula, root, leaves, known)


def _show(
    options: argparse.Namespace,
    formula: Script,
    root: Value,
    leaves: dict[str, Quantity],
    known: dict[str, Quantity],
) -> int:
    """Print and save what the options ask for, and return the exit status."""
    level = "array" if any(map(is_array, leaves.values())) else None
    explanations = {name: _explain(root, plain(name), known | leaves) for name in options.explain}
    report = _checked(formula, leaves) if options.check else None
    for path in options.output:
        _save(root, path.strip(), level, options.hide, options.digits)
    frames = []
    if options.frames:
        frames = _steps(root, level, options.digits).save_frames(options.frames.strip())

    if formula.unused:
        warn(f"the formula does not use {', '.join(formula.unused)}")
    if options.json:
        say(_as_json(root, leaves, explanations, report), sys.stdout)
    else:
        parts = [_steps(root, level, options.digits), _gradients(leaves, options.digits or 6)]
        parts += explanations.values()
        parts += [] if report is None else [f"Check\n{textwrap.indent(str(report), '  ')}"]
        saved = [*options.output, *(f"{frames[0]} to {last.name}" for last in frames[-1:])]
        parts += ["\n".join(f"Saved {path.strip()}" for path in saved)]
        say("\n\n".join(filter(None, map(str, parts))), sys.stdout)
    return FOUND_WRONG if report is not None and report.verdict == "wrong" else 0


def _result(formula: Script, leaves: Mapping[str, Quantity]) -> tuple[Value, dict[str, Quantity]]:
    result, known = formula.run(leaves)
    root, *others = entries([result])
    if others:
        raise ValueError(
            f"the result is {shape_words(result)}, and a gradient is that of one number: "
            "end with sum(...), or pick an entry, as in z[0]"
        )
    return root if isinstance(root, Value) else Value(root, label="f"), known


def _checked(formula: Script, leaves: Mapping[str, Quantity]) -> "Report":
    from chalkgrad.engine.check import gradcheck

    if not leaves:
        raise ValueError("--check needs a formula with a variable in it")
    return gradcheck(lambda: _result(formula, leaves)[0], wrt=list(entries(leaves.values())))


def _explain(
    root: Value, name: str, known: Mapping[str, Quantity]
) -> "Explanation | ArrayExplanation":
    from ..explanation.explain import explain

    choices = [
        word
        for word, x in known.items()
        if word and all(isinstance(y, Value) for y in entries([x]))
    ]
    if name not in choices:
        raise ValueError(f"cannot explain {name!r}: choose from {', '.join(choices) or 'no names'}")
    return explain(root, known[name])


def _steps(root: Value, level: str | None, digits: int | None, quiz: bool = False) -> "Stepper":
    from ..stepper.step_through import step_through

    return step_through(root, level=level, digits=digits, quiz=quiz)


def _save(root: Value, path: str, level: str | None, hide: str | None, digits: int | None) -> None:
    suffix = Path(path).suffix.lower()
    if suffix in _PICTURES:
        from ..drawing.graph_drawing import draw

        draw(root, level=level, hide=hide, digits=digits or 4).save_as(path)
    elif hide not in (None, "grad"):
        raise ValueError(f"the steps in {path!r} can hide only their gradients: use --hide grad")
    elif suffix == ".tex":
        write_file(path, _steps(root, level, digits, quiz=bool(hide)).latex + "\n")
    else:
        _steps(root, level, digits, quiz=bool(hide)).save_as(path)


def _gradients(leaves: Mapping[str, Quantity], digits: int) -> str:
    """A matrix takes a line for each row."""
    lines, width = ["Gradients"], max(map(len, leaves), default=0)
    for name, leaf in leaves.items():
        rows = leaf if is_array(leaf) and leaf.ndim > 1 else [leaf]
        cells = [[number(x.grad, digits, signed=True) for x in entries([row])] for row in rows]
        widest = max(map(len, entries(cells)))
        for place, row in enumerate(cells):
            figures = "  ".join(cell.rjust(widest) for cell in row)
            lines.append(f"  {'' if place else name:{width}}  {figures}")
    return "\n".join(lines) if leaves else ""


def _for_json(x: object) -> object:
    """An array is nested lists. JSON lacks some floats, so those are strings, as "Infinity"."""
    x = x.tolist() if hasattr(x, "tolist") else x
    return entrywise(lambda y: y if math.isfinite(y) else json.dumps(y), [x])


def _as_json(
    root: Value,
    leaves: Mapping[str, Quantity],
    explanations: Mapping[str, "Explanation | ArrayExplanation"],
    report: "Report | None",
) -> str:
    gradients = {
        name: _for_json(entrywise(lambda x: x.grad, [leaf])) for name, leaf in leaves.items()
    }
    result = {"value": _for_json(root.data), "gradients": gradients}
    if explanations:
        result["explain"] = {name: _paths_for_json(why) for name, why in explanations.items()}
    if report is not None:
        result["check"] = {"verdict": report.verdict, "message": report.message}
    return json.dumps(result, allow_nan=False)


def _paths_for_json(why: "Explanation | ArrayExplanation") -> dict[str, object]:
    from ..explanation.explain import Explanation

    if not isinstance(why, Explanation):  # an array's gradient is no list of paths
        return {"total": _for_json(why.total)}
    paths = [{"factors": _for_json(x.factors), "value": _for_json(x.value)} for x in why.paths]
    return {
        "total": _for_json(why.total),
        "path_count": why.path_count,
        "paths": paths,
        "remainder": _for_json(why.remainder),
    }
