"""Write each notebook as a web page and as slides, from its stored outputs.

They work offline, and leave out the checks and solutions. The first export fetches reveal.js and
MathJax with npm.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter, SlidesExporter
from nbformat.v4 import new_markdown_cell, new_notebook

FOLDER = Path(__file__).resolve().parent
NOTEBOOKS = sorted(FOLDER.glob("[0-9]*.ipynb"))
LEFT_OUT = {"check-setup", "check", "solution"}  # tags of cells
# Each npm package, and the files of it that an export takes.
PACKAGES = {
    "reveal.js@5.2.1": ["dist/reveal.js", "dist/reveal.css", "dist/theme/serif.css", "LICENSE"],
    "mathjax@3.2.2": ["es5/tex-svg-full.js", "LICENSE"],
}

# nbconvert's templates fetch their scripts from the web. These blocks take the place of theirs.
OFFLINE = r"""
{% block html_head_js %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_js_mathjax %}
<link rel="icon" href="data:,">
<script>
MathJax = { tex: { inlineMath: [["$", "$"]] }, options: { enableMenu: false } };
</script>
<script defer src="mathjax/es5/tex-svg-full.js"></script>
{% endblock %}
"""
PAGE = f"""{{% extends "lab/index.html.j2" %}}{OFFLINE}
{{% block html_head_css %}}<style>
main {{ max-width: 1200px; margin: auto; }}
mjx-container[display] {{ overflow: auto hidden; }}
</style>{{% endblock %}}
"""
SLIDES = f"""{{% extends "reveal/index.html.j2" %}}{OFFLINE}
{{% block footer_js %}}
<style>.reveal-viewport {{ background: white; }}</style>
<script src="reveal.js/dist/reveal.js"></script>
<script>
Reveal.initialize({{
  width: 1180, height: 700, hash: true, slideNumber: "c/t", transition: "none",
  controlsLayout: "edges", navigationMode: "linear", scrollActivationWidth: null,
}});
</script>
{{% endblock %}}
"""


def as_page(path: Path) -> str:
    notebook = _for_readers(path, ".html", f"[As slides]({path.stem}.slides.html)")
    return HTMLExporter(raw_template=PAGE).from_notebook_node(notebook)[0]


def as_slides(path: Path) -> str:
    notebook = _for_readers(path, ".slides.html", f"[As one page]({path.stem}.html)")
    exporter = SlidesExporter(
        raw_template=SLIDES, reveal_url_prefix="reveal.js", reveal_theme="serif"
    )
    return exporter.from_notebook_node(notebook)[0]


def index_page() -> str:
    """The title, table and credits of the README, with a link to each notebook's slides."""
    readme = (FOLDER / "README.md").read_text("utf-8")
    title = readme.splitlines()[0]
    table = "\n".join(re.findall(r"^\|.*", readme.partition("\n## ")[0], re.M))
    table = re.sub(r"\((\S*)\.ipynb\)", r"(\1.html) · [slides](\1.slides.html)", table)
    text = f"{title}\n\n{table}\n\n{readme[readme.index('## Credits') :]}"
    notebook = new_notebook(cells=[new_markdown_cell(text)], metadata={"title": title.strip("# ")})
    return HTMLExporter(raw_template=PAGE).from_notebook_node(notebook)[0]


def _for_readers(path: Path, suffix: str, other_form: str) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [c for c in notebook.cells if LEFT_OUT.isdisjoint(c.metadata.get("tags", []))]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(\]\([\w-]+)\.ipynb", rf"\1{suffix}", cell.source)
    notebook.metadata.title = notebook.cells[0].source.splitlines()[0].strip("# ")
    for cell in (notebook.cells[0], notebook.cells[-1]):
        cell.source += f"\n\n[All notebooks](index.html) · {other_form}"
    return notebook


def fetch_packages() -> Path:
    """The folder that holds them. It is kept beside Python's own packages for the next export."""
    cache = Path(sys.prefix, "share", "-".join(PACKAGES))
    if not (cache / "fetched").exists():
        if not (npm := shutil.which("npm")):
            sys.exit("The first export needs npm, which comes with Node.js: install that first.")
        quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        if subprocess.run([npm, "install", "--prefix", cache, *quietly, *PACKAGES]).returncode:
            sys.exit("npm could not fetch reveal.js and MathJax, for the reason above.")
        (cache / "fetched").touch()
    return cache / "node_modules"


def export(folder: Path, notebooks: list[Path]) -> None:
    fetched = fetch_packages()
    for package, files in PACKAGES.items():
        for file in (Path(package.partition("@")[0], name) for name in files):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(fetched / file, folder / file)
    for path in notebooks:
        (folder / f"{path.stem}.html").write_text(as_page(path), "utf-8")
        (folder / f"{path.stem}.slides.html").write_text(as_slides(path), "utf-8")
        print(path.stem, flush=True)
    (folder / "index.html").write_text(index_page(), "utf-8")
    print(f"Open {(folder / 'index.html').resolve()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("run.py export", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER.parent / "build" / "course")
    try:
        export(parser.parse_args().folder, NOTEBOOKS)
    except OSError as error:
        sys.exit(f"The export could not be written: {error}")
