"""Run the notebooks from clean kernels and store their outputs.

python notebooks/refresh.py            all of them
python notebooks/refresh.py 3 paths    those with this number, or with this text in their name

On one machine, the same notebook gives the same bytes on every run.
"""

import hashlib
import os
import sys
from collections import Counter
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from traitlets.config import Config

FOLDER = Path(__file__).resolve().parent
NOTEBOOKS = sorted(FOLDER.glob("[0-9]*.ipynb"))
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def run(notebook: nbformat.NotebookNode) -> None:
    """Fill in the outputs, leaving out all that would differ from one run to the next."""
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=600,
        record_timing=False,
        coalesce_streams=True,
        config=Config(KernelManager={"transport_encryption": "auto"}),
        resources={"metadata": {"path": FOLDER}},
    )
    # Whether a progress bar appears depends on the clock, and another back end stores no plots.
    inline = "module://matplotlib_inline.backend_inline"
    client.execute(env={**os.environ, "TQDM_DISABLE": "1", "MPLBACKEND": inline})
    notebook.metadata = nbformat.from_dict(METADATA)
    copies: Counter[str] = Counter()
    for cell in notebook.cells:
        copies[cell.source] += 1
        cell.id = hashlib.sha256(f"{copies[cell.source]} {cell.source}".encode()).hexdigest()[:8]


def refresh(path: Path) -> bool:
    """Whether the file changed. If a cell fails, the file stays as it was."""
    notebook = nbformat.read(path, as_version=4)
    run(notebook)
    fresh = f"{nbformat.writes(notebook)}\n".encode()
    changed = fresh != path.read_bytes()
    if changed:
        path.write_bytes(fresh)
    return changed


def matching(name: str) -> list[Path]:
    if name.isdecimal():
        return [path for path in NOTEBOOKS if path.name.startswith(f"{int(name):02}-")]
    return [path for path in NOTEBOOKS if Path(name).name in path.name]


def main(names: list[str]) -> str | None:
    if {"-h", "--help"} & set(names):
        print(__doc__)
        return None
    for name in names:
        if not matching(name):
            return (
                f"no notebook matches {name!r}: choose from {', '.join(p.stem for p in NOTEBOOKS)}"
            )
    for path in sorted({path for name in names for path in matching(name)}) or NOTEBOOKS:
        try:
            print(f"{path.name}: {'updated' if refresh(path) else 'unchanged'}", flush=True)
        except CellExecutionError as failure:
            return f"{path.name} was left as it was. {failure}"
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
