"""The shape of the source: which way imports run, and that an op is written in one place."""

import ast
import graphlib
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

from chalkgrad.engine.node import Node

ROOT = Path(__file__).parent.parent
FOLDERS = ["engine", "nn", "viz"]  # each may import those before it
FILES = {
    ".".join(["chalkgrad", *path.relative_to(ROOT).with_suffix("").parts]): path
    for folder in FOLDERS
    for path in (ROOT / folder).rglob("*.py")
}


def imports_of(module):
    """Wherever they stand: at the top, in a function, or for the type checker."""
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            choices = [[alias.name, f"{alias.name}.__init__"] for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            named = [f"{base}.{alias.name}" for alias in node.names]
            choices = [[name, f"{name}.__init__", base, f"{base}.__init__"] for name in named]
        else:
            continue
        for names in choices:
            yield from [name for name in names if name in FILES][:1]


def test_imports_run_one_way():
    def height(module):
        return FOLDERS.index(module.split(".")[1])

    graph = {module: set(imports_of(module)) for module in FILES}
    assert "chalkgrad.engine.backward" in graph["chalkgrad.engine.value"]
    assert [(a, b) for a in graph for b in graph[a] if height(b) > height(a)] == []
    graphlib.TopologicalSorter(graph).prepare()  # raises on a cycle, and names it


# Inside engine/, a part may import those in the layers before its own.
LAYERS = [
    {"stand_ins", "plumbing"},
    {"value", "backward", "node", "symbol", "ops", "compat"},
    {"graph"},
    {"calculus", "diagnosis", "recording"},
    {"check", "native"},
    {"__init__"},
]


def test_the_engine_is_in_layers():
    layer = {part: n for n, parts in enumerate(LAYERS) for part in parts}
    parts = {module: module.split(".")[2] for module in FILES if ".engine." in module}
    assert set(parts.values()) == set(layer)
    upward = [
        (module, imported)
        for module, part in parts.items()
        for imported in imports_of(module)
        if layer[parts[imported]] > layer[part]
    ]
    assert upward == []


# Only these know how a node is stored. Tracing and recording put their own parts into Value.
KNOW_THE_SLOTS = re.compile(
    r"engine\.(node|value|backward|compat\.\w+|ops\.(value_methods|list_functions)"
    r"|graph\.(view|traces)|recording\.(traps|datum))$"
)


def private_attributes_of_others():
    """Each `thing._name` outside the modules that know the slots, but for `self._name`."""
    return [
        (f"{module}, line {node.lineno}", node)
        for module, path in FILES.items()
        if not KNOW_THE_SLOTS.search(module)
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)
        if ast.unparse(node.value) not in ("self", "cls")
    ]


def test_graphs_are_read_through_the_view():
    assert "_left" in Node.__slots__
    uses = private_attributes_of_others()
    assert [place for place, node in uses if node.attr in Node.__slots__] == []


def test_no_module_sets_the_private_attributes_of_another():
    uses = private_attributes_of_others()
    assert uses
    assert [place for place, node in uses if not isinstance(node.ctx, ast.Load)] == []


def test_folders_fit_in_a_glance_and_no_two_files_share_a_name():
    files = [path for path in FILES.values() if path.stem != "__init__"]
    assert max(Counter(path.parent for path in files).values()) <= 15
    assert [name for name, count in Counter(path.name for path in files).items() if count > 1] == []


USES_OF_A_NEW_OP = """
import math, pickle
from pytest import approx
from chalkgrad.engine import Value, derivative, jit, jvp, sech, steps
from chalkgrad.engine.check import gradcheck
from chalkgrad.nn import MLP, fit
from chalkgrad.viz import draw, explain

x = Value(0.7, label="x")
y = x.sech()
y.backward()
slopes = [x.grad, steps(y)[0].local, jvp([y], [x], [1])[0], derivative(sech)(0.7)]
truth = -math.sinh(0.7) / math.cosh(0.7) ** 2
assert slopes + list(jit(sech).value_and_grad(0.7)[1]) == approx([truth] * 5)
assert gradcheck(sech, 0.7, order=2).verdict == "right"
assert "sech" in draw(y).source and "tanh(x)" in str(explain(y, x))
assert pickle.loads(pickle.dumps(y))._op == "sech"
net = MLP(1, [2, 1], activation="sech", seed=0)
assert fit(net, [0, 1], [1, 0], epochs=3, native=True).path == "native"
net.save("net.json")
assert MLP.load("net.json")([1]).data == net([1]).data
"""


def test_one_line_in_the_table_adds_an_op_everywhere(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / "chalkgrad" / folder)
    with (tmp_path / "chalkgrad/engine/ops/scalar_ops.py").open("a") as table:
        table.write('sech = Op("sech", lambda x: 1 / cosh(x), lambda y, x: -y * tanh(x))\n')
    (tmp_path / "chalkgrad/__init__.py").touch()  # so that the copy hides the installed package

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment)

    python("-c", USES_OF_A_NEW_OP)
    assert b'"value": 1.0' in python("-m", "chalkgrad.viz", "sech(x)", "x=0", "--json")


def test_the_page_of_ops_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs/make_ops_page.py"))["page"]()
    assert (ROOT / "docs/ops.md").read_text("utf-8") == page
