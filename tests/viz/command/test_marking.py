import ast
import csv
import json
import os
import time
from pathlib import Path

import pytest
from learner_engines import CLOSURES, ONE_OP, edited
from submissions import (
    COLAB_START,
    ENDLESS,
    EXP_ASSIGNS,
    TROUBLESOME,
    colab_export,
    hand_in,
    notebook,
)

from chalkgrad.viz.command.main import main
from chalkgrad.viz.command.marking.submission import read_statements


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(*words, timeout="60"):
        status = main(["check", "--timeout", timeout, "--memory", "250", *words])
        return status, *capsys.readouterr()

    return check


def sheet(path="marks.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {Path(row["file"]).name: row for row in csv.DictReader(file)}


def test_whatever_one_file_does_the_others_are_marked(check, tmp_path):
    for name, content, _, _ in TROUBLESOME:
        hand_in(tmp_path, f"class/{name}", content)
    hand_in(tmp_path, "class/.ipynb_checkpoints/old.py", "")
    hand_in(tmp_path, "class/essay.pdf", "")
    status, out, err = check("class", "--csv", "marks.csv")
    rows = sheet()
    assert {name: row["status"] for name, row in rows.items()} == {
        name: status for name, _, status, _ in TROUBLESOME
    }
    assert [name for name, _, _, words in TROUBLESOME if words not in rows[name]["feedback"]] == []
    assert (rows["trains_for_ever.py"]["faults"], rows["empty.py"]["faults"]) == ("1", "")
    assert (status, "essay.pdf" in err) == (2, True)
    assert out.endswith("15 files: 5 ok, 4 faults, 6 not loaded\n")
    [borrowed] = [line for line in out.splitlines() if "borrowed.py" in line]
    assert "Value is micrograd's" in borrowed
    assert rows["borrowed.py"]["feedback"].startswith("Note: Value is micrograd's")
    assert rows["backward_exits.py"]["faults"] == "1"


def test_endless_files_are_stopped(check, tmp_path):
    files = [hand_in(tmp_path, name, content) for name, content, _, _ in ENDLESS]
    status, out, _ = check(*files, "--json", timeout="1.5")
    assert (status, [row["status"] for row in json.loads(out)]) == (2, ["timed out"] * 2)


def test_what_a_file_starts_is_stopped_with_it(check, tmp_path):
    child = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    start = f"subprocess.Popen([sys.executable, '-c', {child!r}], stdout=subprocess.PIPE)"
    source = f"import subprocess, sys\nopen('pid', 'wb', 0).write({start}.stdout.readline())"
    assert check(hand_in(tmp_path, "engine.py", source + ONE_OP))[0] == 0
    state = Path("/proc", Path("pid").read_text().strip(), "stat")
    for _ in range(100):
        if not state.exists() or state.read_text().split()[2] == "Z":
            return
        time.sleep(0.05)
    pytest.fail("it is still running")


def test_one_file_gives_graders_a_report_and_an_exit_status(check, tmp_path):
    hand_in(tmp_path, "good.py", ONE_OP.replace("Value", "Scalar") + "print('demo')")
    demonstration = "x = Value(0.0); (x.exp() + x).backward(); assert x.grad == 2"
    hand_in(tmp_path, "bad.py", EXP_ASSIGNS + demonstration)
    status, out, _ = check("good.py:Scalar")
    assert (status, out.splitlines()[0]) == (0, "Scalar: no faults")
    status, _, err = check("good.py")
    assert (status, "good.py:Scalar" in err) == (2, True)
    status, out, err = check("bad.py", "--json")
    report = json.loads(out)
    assert (status, [fault["op"] for fault in report["faults"]]) == (1, ["exp"])
    assert "sin" in report["missing"] and "AssertionError" in err


@pytest.mark.parametrize(
    "words", [["broken.py"], ["absent.py"], ["broken.py", "--require", "tahn"], ["--timeout"], []]
)
def test_json_is_json_in_every_case(words, check, tmp_path):
    hand_in(tmp_path, "broken.py", "class Value\n")
    status, out, err = check("--json", *words)
    assert (status, json.loads(out)["ok"], err.startswith("chalkgrad: ")) == (2, False, True)


def test_required_ops_and_text_that_stays_text(check, tmp_path):
    hand_in(tmp_path, "=1+1.py", ONE_OP)
    hand_in(tmp_path, "Zoë, “late”.py", ONE_OP + "raise ValueError('\\x1b[2J')")
    status, out, _ = check(".", "--require", "+, neg", "--require", "ReLU", "--csv", "marks.csv")
    rows = sheet()
    assert (status, list(rows), "\x1b" in out) == (1, ["'=1+1.py", "Zoë, “late”.py"], False)
    assert list(rows["'=1+1.py"].values())[1:4] == ["incomplete", "0", "'+, ReLU"]
    assert check("=1+1.py", "--csv", "=1+1.py")[0] == 2
    assert Path("=1+1.py").read_text() == ONE_OP


def test_the_last_class_of_a_notebook_is_marked_with_what_is_added_later(check, tmp_path):
    cells = [
        COLAB_START,
        "class Value: pass",
        "this is no Python",
        edited(ONE_OP, "__neg__", "flip"),
        "while True:\n    try: import time; time.sleep(9)\n    except: pass",
        "Value.__neg__ = Value.flip",
        "from chalkgrad.engine import Value",
    ]
    status, out, _ = check(hand_in(tmp_path, "hw.ipynb", notebook(*cells)), "--json")
    assert (status, json.loads(out)["passed"]) == (0, ["__neg__"])
    assert "cell 4, line 1 is not Python" in out


def test_a_class_from_chalkgrad_is_said_to_be(check, tmp_path):
    source = "from chalkgrad.engine import Value as Ours\nclass Value(Ours): pass"
    _, _, err = check(hand_in(tmp_path, "engine.py", source), "--grad", "other")
    assert "inherits from chalkgrad's" in err
    status, _, err = check(hand_in(tmp_path, "engine.py", "from chalkgrad.engine import Value"))
    assert (status, "Value is chalkgrad's" in err) == (0, True)


SOURCE = f"# Zoë’s engine\n{CLOSURES}\nodd = (7\n% 2)\n"
SAVED = {
    "notepad.py": SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell.py": SOURCE.replace("\n", "\r\n").encode("utf-16"),
    "ansi.py": SOURCE.encode("cp1252"),
    "colab.py": colab_export(SOURCE),
    "jupyter.py": f"# In[1]:\nget_ipython().run_line_magic('matplotlib', 'inline')\n{SOURCE}",
    "colab.ipynb": notebook(COLAB_START, f"%%time\n{SOURCE}", "files = !ls"),
    "windows.IPYNB": notebook(SOURCE).replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_it_is_the_same_program(name, tmp_path):
    statements, notes = read_statements(Path(hand_in(tmp_path, name, SAVED[name])))
    program = "\n".join(ast.unparse(statement.tree) for statement in statements)
    assert ast.unparse(ast.parse(SOURCE)).replace("\n\n", "\n") in program.replace("\n\n", "\n")
    assert notes == []


def test_a_file_may_import_from_its_own_package(check, tmp_path):
    packages = [
        ("pkg", "from .ops import math", None),
        ("other", "from .ops import math", "from .engine import Value"),
        ("homework 1.2", "from . import math", "import math"),
        ("json", "from .ops import math", ""),
        ("my_own_grad", "from my_own_grad.ops import math", ""),
        ("beside", "from ops import math", None),
    ]
    for folder, line, start in packages:
        hand_in(tmp_path, f"{folder}/ops.py", "import math")
        hand_in(tmp_path, f"{folder}/engine.py", line + ONE_OP)
        if start is not None:
            hand_in(tmp_path, f"{folder}/__init__.py", start)
    status, out, _ = check(*(os.path.join(each[0], "engine.py") for each in packages), "--json")
    assert (status, [row["notes"] for row in json.loads(out)]) == (0, [[]] * 6)


def test_a_students_own_package_may_be_called_micrograd(check, tmp_path):
    (package := tmp_path / "micrograd").mkdir()
    (package / "__init__.py").touch()
    (package / "engine.py").write_text(CLOSURES)
    (package / "demo.py").write_text("from micrograd.engine import Value")
    status, _, err = check("micrograd/demo.py")
    assert status == 0 and "Value is imported from micrograd.engine" in err
