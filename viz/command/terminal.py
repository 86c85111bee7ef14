"""Printing to a terminal that may lack our signs, or to a pipe that may have closed."""

import codecs
import os
import unicodedata
from typing import Any, TextIO

_ASCII = {"×": "*", "·": "*", "−": "-", "→": "->", "∂": "d", "≤": "<=", "≥": ">=", "√": "sqrt "}
_ASCII |= {"…": "...", "′": "'", "Σ": "sum", "½": "(1/2)"}


def _spell(character: str) -> str:
    words = unicodedata.name(character, "").lower().split()
    if "greek" in words:
        return words[-1].replace("lamda", "lambda")
    simple = unicodedata.normalize("NFKC", character).replace("−", "-")
    simple = simple.encode("ascii", "backslashreplace").decode()
    return f"^{simple}" if "superscript" in words else simple


def _respell(error: Any) -> tuple[str, int]:
    run = error.object[error.start : error.end]
    return "".join(_ASCII.get(c) or _spell(c) for c in run), error.end


codecs.register_error("chalkgrad.respell", _respell)


def say(text: str, stream: TextIO) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "chalkgrad.respell").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # as after `| head`; Python would fail again on flushing at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
