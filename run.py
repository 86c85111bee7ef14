"""Set up chalkgrad in .venv/ and run something with it. Needs only Python and pip.

python3 run.py demo               print one neuron's backward pass and draw it in neuron.svg
python3 run.py test [...]         run the tests, passing any arguments to pytest
python3 run.py notebooks          open the course in JupyterLab
python3 run.py refresh [...]      run the notebooks again and store their outputs
python3 run.py export [FOLDER]    write the course as web pages and slides (needs npm, once)
python3 run.py integration [...]  test the pages in other browsers, VS Code, marimo and slides
python3 run.py benchmarks [...]   time chalkgrad beside its peers (installs PyTorch and JAX)
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
NEURON = ["tanh(w*x + b)", "w=-3", "x=2", "b=6.88", "-o", "neuron.svg"]
# Open at the index, with settings that show Markdown rendered.
COURSE = [
    f"--ServerApp.root_dir={ROOT / 'notebooks'}",
    f"--LabApp.app_settings_dir={ROOT / 'notebooks' / '.jupyterlab'}",
    "--LabApp.default_url=/lab/tree/README.md",
]

# Task: the extra that it needs, and Python's arguments.
TASKS = {
    "demo": ("", ["-m", "chalkgrad.viz", *NEURON]),
    "test": ("test", ["-m", "pytest", "-n", "auto", "--maxprocesses", "4"]),
    "notebooks": ("notebooks", ["-m", "jupyterlab", *COURSE]),
    "refresh": ("notebooks", ["notebooks/refresh.py"]),
    "export": ("notebooks", ["notebooks/export.py"]),
    "integration": ("integration", ["tests/integration/install_and_run.py"]),
    "benchmarks": ("benchmarks", ["-m", "benchmarks"]),
}


def install(extra: str) -> None:
    """Install in editable mode, so that changes to the source take effect at once."""
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    done = VENV / f"installed-{extra or 'core'}-{wanted[:12]}"
    if done.exists() and PYTHON.exists():
        return
    print(f"Installing into {VENV}; this happens once.", file=sys.stderr)
    if not any(VENV.glob("installed-*")) or not PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    project = f".[{extra}]" if extra else "."
    subprocess.run([PYTHON, "-m", "pip", "install", "-q", "-e", project], cwd=ROOT, check=True)
    done.touch()


def main() -> "int | str":
    if sys.version_info < (3, 11):  # noqa: UP036
        return f"chalkgrad needs Python 3.11 or later, but this is {sys.version.split()[0]}."
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        print(__doc__)
        return 0 if sys.argv[1:] in ([], ["-h"], ["--help"]) else 2
    extra, arguments = TASKS[sys.argv[1]]
    try:
        install(extra)
    except subprocess.CalledProcessError:
        return "Set-up failed for the reason above. Run the same command to try again."
    task = subprocess.Popen([PYTHON, *arguments, *sys.argv[2:]], cwd=ROOT)
    while True:
        try:
            return task.wait()
        except KeyboardInterrupt:  # the task gets Ctrl-C too, and decides when to stop
            continue


if __name__ == "__main__":
    sys.exit(main())
