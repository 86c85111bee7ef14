"""A page that works offline, and a notebook output that runs it in a sandbox."""

import base64
import html
import json
import os
import zlib
from importlib import resources
from pathlib import Path
from string import Template

from chalkgrad.engine.plumbing.files import write_file

from ..style import PALETTES

_LONGEST_PLAIN_DATA = 100_000  # characters; more is compressed


def asset(package: str | None, *names: str) -> str:
    """The text of some files that are installed beside the code."""
    return "".join(resources.files(package or "").joinpath(n).read_text("utf-8") for n in names)


def document(
    title: str, style: str, body: str, script: str, data: object, theme: str | None
) -> str:
    """A whole page. Its script gets `data` from the promise `pageData`."""
    light, dark = (
        "".join(f"--{role}:{colour};" for role, colour in colours.items())
        for colours in PALETTES.values()
    )
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    if len(text) > _LONGEST_PLAIN_DATA:
        text = json.dumps(_packed(text))
    return Template(asset(__package__, "page.html")).substitute(
        title=html.escape(title),
        theme=theme or "",
        style=f":root{{{light}}}:root[data-theme=dark]{{color-scheme:dark;{dark}}}\n"
        + asset(__package__, "page.css")
        + style,
        body=body,
        data=text.replace("<", r"\u003c"),  # so that no label can end the <script>
        script=asset(__package__, "in_page.js") + script,
    )


def notebook_output(document: str, fallback_html: str, title: str) -> str:
    """The fallback, which a script swaps for the page wherever scripts may run.

    The page travels inside the script, so nothing in an untrusted output can ever be run.
    """
    packed = _packed(document)
    key = f"{zlib.crc32(packed.encode()):x}"
    return (
        f'<div class="chalkgrad-page tex2jax_ignore mathjax_ignore" data-key="{key}" '
        f'data-title="{html.escape(title)}">{fallback_html}</div>'
        f'<script>{{const key="{key}",page="{packed}";\n'
        f"{asset(__package__, 'in_notebook.js')}}}</script>"
    )


def save_page(path: str | os.PathLike[str], document: str, instead: str = "") -> Path:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ValueError(
            f"cannot save a page as {os.fspath(path)!r}: end the name with .html{instead}"
        )
    return write_file(path, document)


def _packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode())).decode()
