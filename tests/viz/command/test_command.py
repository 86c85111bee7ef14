import json
import math
import os
import shlex
import subprocess
import sys

import pytest

import chalkgrad.engine
from chalkgrad.engine import Op
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.viz.command.main import main

COMMAND = [sys.executable, "-m", "chalkgrad.viz"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda *words: (main(words), *capsys.readouterr())


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_worked_example_in_full_precision(run):
    status, out, err = run("ln(a) + a*b - sin(b)", "a=2", "b=5", "--json")
    assert (status, err) == (0, "")
    assert strict_json(out) == {
        "value": 11.652071455223084,
        "gradients": {"a": 5.5, "b": 1.7163378145367738},
    }


def test_it_prints_forward_then_backward_then_gradients(run):
    _, out, _ = run("z = w*x; z + x", "w=-3", "x=2")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    wanted = ["z = w·x = -6", "z → x 1 × -3 = -3 -2 ∂z/∂x = w", "Gradients", "w +2", "x -2"]
    assert [line for line in lines if line in wanted] == wanted


@pytest.mark.parametrize(
    ("typed", "value", "slope"),
    [
        ("-x**2 x=3", -9, -6),
        ("-x x=-3", 3, -1),
        ("-o*x o=2 x=3", -6, -3),
        ("'−x × 2 · x ÷ 4' x=−2", -2, 2),
        ("'x\u00a0+\u2009x\u200b' x=\u00a01", 2, 2),
        ("'x² + x⁻¹' x=2", 4.5, 3.75),
        ("'𝑤₁·θ' w₁=2 θ=3", 6, 3),
        ("'lambda * ϕ' lambda=2 ϕ=3", 6, 3),
        ("'½ * √x' x=4", 1, 0.125),
        ("'√(x + 3)' x=1", 2, 0.25),
        ("'½(a − y)²' a=3 y=1", 2, 2),
        ("'1 - ½x²' x=3", -3.5, -3),
        ("'½tanh(x)' x=0", 0, 0.5),
        ("x²**3 x=2", 64, 192),
        ("2**x² x=1", 2, 4 * math.log(2)),
        ("'x².log()' x=-1", 0, -2),
        ("√x² x=-3", 3, -1),
        ("'√exp(x)' x=0", 1, 0.5),
        ("√√x x=16", 2, 1 / 32),
        ("√4e-2*x x=1", 0.2, 0.2),
        ("½²*x x=1", 0.25, 0.25),
        ("x x=2²**3", 64, 1),
        ("'σ(x)' x=0", 0.5, 0.25),
        ("'max(0, x) + min([x, 5]) + sum(x, x)' x=2", 8, 4),
        ("'ReLU(x) + np.exp(x - 1) + (x - 1).tanh()' x=1", 2, 3),
        ("'leaky_relu(x, slope=0.5)' x=-2", -1, 0.5),
        ("'pi * x + π' x=1", 2 * math.pi, math.pi),
        ("'sin(x)' x=pi/2", 1, 0),
        ("'softmax([x, 0])[1]' x=0", 0.5, -0.25),
        ("'log_softmax([x, 0])[1]' x=0", -0.6931471805599453, -0.5),
        ("'np.arcsinh(x) + log10(x + 100) * 0 + hypot(3, 4)' x=0", 5, 1),
        ("'clip(x, 0, 1) + mean(x, 4) + atan2(0, x)' x=2", 4, 0.5),
        ("'weighted_sum([x, 2], [3, x], 1)' x=1", 6, 5),
        ("e**x x=0", 1, 1),
        ("e**2 e=3", 9, 6),
        ("'y = x*x' x=3", 9, 6),
        ("'f(x) = x*x;' x=3", 9, 6),
        ("'  y = x*x  # a square\n  y += x' x=3", 12, 7),
        ("'x = x*x; x*x' x=2", 16, 32),
        ("'x = 3; x*x'", 9, 6),
        ("x=3 x*x", 9, 6),
        ("x*y x = 2, y = 3", 6, 3),
        ("x*y x=2,y=3", 6, 3),
        ("x x=2×10⁻³", 0.002, 1),
        ("x*05 x=+1e-03", 0.005, 5),
        ("-- -x x=1", -1, -1),
    ],
)
def test_formulas_as_people_type_them(run, typed, value, slope):
    status, out, err = run("--json", *shlex.split(typed))
    assert (status, err) == (0, "")
    result = strict_json(out)
    assert result["value"] == pytest.approx(value)
    assert next(iter(result["gradients"].values())) == pytest.approx(slope)


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("x^2 x=1", "**"),
        ("2x x=1", "2*x"),
        ("'2(x+1)' x=1", "2*(x+1)"),
        ("'w(x+1)' w=1 x=1", "w*("),
        ("wx w=1 x=1", "w*x"),
        ("'sin x' x=1", "sin(x)"),
        ("'sin²(x)' x=1", "sin(x)**2"),
        ("w⁽²⁾ w=1", "a layer or a power"),
        ("'foo(x)' x=1", "no function 'foo'"),
        ("'log(x, 2)' x=1", "takes 1"),
        ("'a=1; a=2; a*a'", "a is given two values"),
        ("'b = 3*a; a = 2; a*b' a=1", "a is given two values"),
        ("'softmax([x, 0])[2]' x=1", "has no entry [2]"),
        ("'sin⁻¹(x)' x=1", "an inverse function or a reciprocal"),
        ("'√(abs(abs(abs(x))))²' x=1", "what the root covers"),
        ("½½*x x=1", "'½' has no meaning there"),
        ("~x x=1", "'~' has no meaning"),
        ("x%2 x=1", "'%' has no meaning"),
        ("'weighted_sum([x], [1, 2])' x=1", "should have the form"),
        ("x*y x=1", "add y=1"),
        ("x x=1,5", "comma"),
        ("1,5*x x=1", "comma"),
        ("x x=two", "needs a number"),
        ("x x=", "needs a number"),
        ("x x=1/0", "divisor"),
        ("x x=1 x=2", "two values"),
        ("'y = 2*x; y' x=1 y=2", "drop one"),
        ("x + y x=1 y=2", "quotes"),
        ("'log(x)' x=-1", "log(x = -1.0)"),
        ("9**9**9**9", "too large"),
        ("1e999*x x=1", "too large"),
        ("'(x' x=1", "bracket"),
        ("'|x|' x=1", "abs(x)"),
        ("'(x²' x=1", "opens 1 bracket(s) and closes 0"),
        ("'log(x², 2)' x=1", "'log(x², 2)'"),
        ("'f(x)=x*x; f(3)'", "write 'f(x)=x*x' x=3"),
        ("'f(x)=x*x; f(x) + 1' x=1", "f cannot be called"),
        (r"'\frac{x}{2}' x=1", "LaTeX"),
        ("'x; x' x=1", "never used"),
        ("'x < 1' x=1", "not allowed"),
        ("'import os'", "not a statement"),
        ('\'open("made", "w")\'', "no function 'open'"),
        ("x.__class__ x=1", "not allowed"),
        ("''", "empty"),
        ("", "give a formula"),
        ("x x=1 --jason", "--jason"),
        ("x x=1 -o", "expected one argument"),
        ("x x=1 -o nowhere/x.dot", "does not exist"),
        ("x x=1 -o x.docx", ".html"),
        ("x x=1 --explain y", "choose from x"),
        ("2 --check", "variable"),
    ],
)
def test_a_mistake_gets_one_line(run, typed, advice):
    status, out, err = run(*shlex.split(typed))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert advice in err
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("typed", "corrected"),
    {
        "√2x": "√2*x",
        "2√x": "2*√x",
        "3(x+1)": "3*(x+1)",
        "(x+1)(x−1)": "(x+1)*(x−1)",
        "x²(x+1)": "x²*(x+1)",
        "sin²(x)": "sin(x)**2",
        "sin^2(x)": "sin(x)**2",
        "np.sin²(x)": "np.sin(x)**2",
        "sin 2x": "sin(2*x)",
        "x^2 + 3x": "x**2 + 3*x",
        "√½x": "√½*x",
        "1/½x": "1/½*x",
        "x**-½x": "x**-½*x",
        "2½*x": "(2+½)*x",
        "√(x+1)²": "√((x+1)²)",
        "√x**2": "(√x)**2",
        "|x| + 1": "abs(x) + 1",
    }.items(),
)
def test_a_refusal_quotes_the_formula_and_corrects_it(run, typed, corrected):
    status, _, err = run(typed, "x=1")
    assert status == 2 and f"'{typed}'" in err and err.endswith(f"write '{corrected}'\n")
    assert run(corrected, "x=1")[0] == 0


@pytest.mark.parametrize(
    "formula",
    ["x" + " " * 10_000, "(" * 101 + "x" + ")" * 101, "x" + "+x" * 2001, "x" + ".a" * 4900],
    ids=["long", "nested", "operators", "attributes"],
)
def test_a_formula_past_the_limits_is_refused(run, formula):
    status, _, err = run(formula, "x=1")
    assert status == 2
    assert "at most" in err or "not allowed" in err


def test_a_formula_at_the_limits_works(run):
    assert strict_json(run("x" + "+x" * 2000, "x=1", "--json")[1])["gradients"] == {"x": 2001}
    assert strict_json(run("abs(" * 100 + "x" + ")" * 100, "x=-1", "--json")[1])["value"] == 1


def test_json_stays_valid_for_numbers_that_it_lacks(run):
    assert strict_json(run("-sqrt(x)", "x=0", "--json")[1])["gradients"] == {"x": "-Infinity"}
    assert strict_json(run("x", "x=nan", "--json")[1])["value"] == "NaN"


def test_an_unused_value_is_pointed_out(run):
    status, out, err = run("x", "x=1", "X=2", "--json")
    assert (status, strict_json(out)["gradients"]) == (0, {"x": 1, "X": 0})
    assert "does not use X" in err


def test_a_new_row_in_the_table_is_a_function(run, monkeypatch):
    cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    monkeypatch.setitem(OPS, "cube", cube)
    monkeypatch.setitem(vars(chalkgrad.engine), "cube", cube)
    assert strict_json(run("cube(x)", "x=2", "--json")[1])["gradients"] == {"x": 12}


def test_outputs_go_by_suffix_and_options_go_anywhere(run, tmp_path):
    assert run("-o", "n.svg", "tanh(w*x)", "w=1", "–o", "n.html", "x=2", "-on.dot")[0] == 0
    for name, mark in {"n.svg": "<svg", "n.html": "<script", "n.dot": "digraph"}.items():
        assert mark in (tmp_path / name).read_text("utf-8")


def test_explain_and_check(run):
    words = ("z = x*x; z + x", "x=3", "--explain", "x", "--explain", "z", "--check")
    result = strict_json(run(*words, "--json")[1])
    assert [path["value"] for path in result["explain"]["x"]["paths"]] == [3, 3, 1]
    assert (result["explain"]["z"]["total"], result["check"]["verdict"]) == (1, "right")
    assert "3 paths" in run(*words)[1]
    status, out, _ = run("relu(x)", "x=0", "--check")
    assert (status, "kink:" in out) == (0, True)
    assert run("relu(x) + log1p(exp(-abs(x)))", "x=0", "--check")[0] == 1


def test_help_and_version(run, capsys, tmp_path, monkeypatch):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    assert "logsumexp" in capsys.readouterr().out
    (tmp_path / "chalkgrad-7.1.dist-info").mkdir()
    (tmp_path / "chalkgrad-7.1.dist-info/METADATA").write_text("Name: chalkgrad\nVersion: 7.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert run("--version") == (0, "chalkgrad 7.1\n", "")


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_the_output_is_always_utf8(encoding):
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run([*COMMAND, "θ²", "θ=3"], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "∂f/∂θ" in done.stdout.decode()


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "x*x", "x=3"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_plain_run_loads_no_heavy_library():
    script = (
        "import sys; from chalkgrad.viz.command.main import main; main(['tanh(x)', 'x=1']); "
        "assert not {'graphviz', 'hypothesis', 'mpmath', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_lecturer_gets_a_problem_a_table_and_frames(run, tmp_path):
    saving = ["-o", "p.dot", "-o", "p.tex", "--digits", "3"]
    status, said, _ = run("x**2", "x=1.2345", *saving, "--frames", "slides")
    assert status == 0 and "x  +2.47\n" in said and "step-004.svg" in said
    assert all("2.47" in (tmp_path / name).read_text("utf-8") for name in ("p.dot", "p.tex"))
    assert run("x**2", "x=1.2345", *saving, "--hide", "grad")[0] == 0
    assert not any("2.47" in (tmp_path / name).read_text("utf-8") for name in ("p.dot", "p.tex"))
    for mistake in (["--hide", "all"], ["--digits", "0"], ["--hide", "all", "-o", "p.html"]):
        assert run("x**2", "x=1", *mistake)[0] == 2
