import contextlib
import io
import sys
import threading
import tracemalloc

import micrograd.engine
import pytest
from learner_bugs import BUGS, COMMON, KEPT_SET, SORT, method, operator
from learner_engines import CLOSURES, LOCAL_GRADIENTS, ONE_OP, edited, engine

from chalkgrad.engine import Value
from chalkgrad.engine.check import check_engine

PATH_BY_PATH = """
import math
class Value:
    def __init__(self, data, edges=()): self.data, self.grad, self.edges = data, None, edges
    def __add__(self, z): z = lift(z); return Value(self.data + z.data, [(self, 1), (z, 1)])
    def __mul__(self, z):
        z = lift(z)
        return Value(self.data * z.data, [(self, z.data), (z, self.data)])
    __radd__, __rmul__ = __add__, __mul__
    def Tanh(self): t = math.tanh(self.data); return Value(t, [(self, 1 - t * t)])
    def backward(self, upstream=1):
        self.grad = (self.grad or 0) + upstream
        for node, slope in self.edges: node.backward(upstream * slope)
def lift(z): return z if isinstance(z, Value) else Value(z)
"""
GELU = "0.5 * self * (1 + (0.7978845608 * (self + 0.044715 * self**3)).tanh())"
RIGHT = {
    "closures": [CLOSURES],
    "local gradients": [LOCAL_GRADIENTS],
    "path by path": [PATH_BY_PATH],
    "one op": [ONE_OP],
    "prints": [CLOSURES, "self.data = data", "self.data = data; print('new node', data)"],
    "float32": [CLOSURES, "import math", "import math, numpy", "= data", "= numpy.float32(data)"],
    "zeroes first": [CLOSURES, "visited.add(v)", "visited.add(v); v.grad = 0"],
    "marks its nodes, and clears the marks": [
        *(CLOSURES, "v not in visited", "not hasattr(v, 'seen')"),
        *("visited.add(v)", "v.seen = True", "node._backward()", "node._backward(); del node.seen"),
    ],
    "refuses a second pass": [
        *(CLOSURES, "visited.add(v)", "visited.add(v); assert not hasattr(v, 'spent')"),
        *("node._backward()", "node._backward()\n            if node._prev: node.spent = True"),
    ],
    "equal by data, sorted by id": [
        *(LOCAL_GRADIENTS, "v not in", "id(v) not in", "add(v)", "add(id(v))"),
        *("", "def __eq__(self, z): return self.data == z.data"),
    ],
    "tanh from exp": [
        CLOSURES,
        "",
        "def tanh(self): e = (2 * self).exp(); return (e - 1) / (e + 1)",
    ],
    "slope 1 at the kink": [CLOSURES, "out.data > 0", "self.data >= 0"],
    "guarded log": [CLOSURES, "math.log(self.data)", "math.log(self.data + 1e-12)"],
    "clipped exp": [CLOSURES, "math.exp(self.data)", "math.exp(min(self.data, 50))"],
    "gelu through tanh": [CLOSURES, "", f"def gelu(self): return {GELU}"],
    "another leak": [CLOSURES, "", "def leaky_relu(x, a=0.2): return x.relu() - a * (-x).relu()"],
    "leak as argument": [CLOSURES, "", "def leaky_relu(x, a): return x.relu() - a * (-x).relu()"],
    "mish": [CLOSURES, "", "def mish(self): return self * (1 + self.exp()).log().tanh()"],
    "asin": [
        CLOSURES,
        "",
        method("asin", "math.asin(self.data)", "self.grad += out.grad / math.cos(out.data)"),
    ],
    "draws": [CLOSURES, "", "def draw(self): raise SystemExit"],
    "exponent taken as a constant": [
        *(CLOSURES, "assert isinstance(other, (int, float))"),
        "other = getattr(other, 'data', other)",
    ],
}


def blamed(report):
    return sorted(fault.op for fault in report.faults)


def printed_by(witness, cls):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(witness, {"Value": cls})
    return float(printed.getvalue())


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug[1]}: {bug[-1].strip()[:30]}")
def test_a_bug_is_reported_once_under_its_op(bug):
    source, op, words, *edits = bug
    report = check_engine(engine(source, *edits))
    assert blamed(report) == [op]
    assert words in report.faults[0].message
    assert not report.ok
    assert not report


@pytest.mark.parametrize("bug", COMMON[:8], ids=lambda bug: bug[0])
def test_a_witness_can_be_pasted_and_gives_the_numbers_in_the_message(bug):
    cls = engine(CLOSURES, *bug[2:])
    (fault,) = check_engine(cls).faults
    got, right = printed_by(fault.witness, cls), printed_by(fault.witness, engine(CLOSURES))
    assert f"is {got + 0:.9g}, and should be {right:.9g}" in fault.message


def test_the_witness_of_a_kept_set_makes_the_earlier_pass():
    cls = engine(CLOSURES, *KEPT_SET)
    (fault,) = check_engine(cls).faults
    assert [printed_by(fault.witness, each) for each in (cls, engine(CLOSURES))] == [0, 6]
    assert "x.grad is 0, and should be 6" in fault.message


def test_the_witness_is_small():
    (fault,) = check_engine(engine(CLOSURES, *COMMON[0][2:])).faults
    assert fault.witness == "x = Value(0.0); y = x.exp() + x; y.backward(); print(x.grad)"


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_engine_has_no_faults(name, capsys):
    report = check_engine(engine(*RIGHT[name]))
    assert report.faults == []
    assert report.passed
    assert capsys.readouterr().out == ""


def test_our_own_value_has_no_faults_or_limits():
    report = check_engine(Value)
    assert (report.ok, report.missing, report.limits) == (True, [], [])
    assert {"__rpow__", "gelu", "leaky_relu"} <= set(report.passed)


def test_micrograd_has_limits_and_no_faults():
    report = check_engine(micrograd.engine.Value)
    assert report.ok
    assert {"tanh", "exp", "__rpow__"} <= set(report.missing)
    assert [limit.split(":")[0] for limit in report.limits] == [
        "A Value as exponent",
        "A singular point",
        "A second backward pass",
        "Depth of recursion",
    ]


def test_overflow_and_slowness_are_limits():
    assert "Overflow: for `x.tanh()` at x = 1000" in str(check_engine(engine(CLOSURES)))
    assert "not tested in every combination" in str(check_engine(engine(ONE_OP)))
    assert "walks every path" in str(check_engine(engine(PATH_BY_PATH)))


def test_separate_bugs_are_all_reported():
    bugs = [COMMON[i] for i in (0, 3, 4, 6, 7, 8)]
    report = check_engine(engine(CLOSURES, *(edit for bug in bugs for edit in bug[2:])))
    assert blamed(report) == sorted(bug[0] for bug in bugs)


def test_assigning_everywhere_is_a_bug_in_each_rule():
    report = check_engine(engine(CLOSURES, ".grad +=", ".grad ="))
    assert blamed(report) == ["__add__", "__mul__", "__pow__", "exp", "log", "relu", "tanh"]
    assert all("assigns" in fault.message for fault in report.faults)


def test_ops_built_on_a_faulty_one_are_named_and_not_blamed():
    (fault,) = check_engine(engine(CLOSURES, "(other - 1)", "other")).faults
    assert set(fault.spoils) == {"__truediv__", "__rtruediv__", "sigmoid"}


def test_a_wrong_rule_for_the_exponent_is_a_fault():
    rule = "self.grad += other.data * self.data ** (other.data - 1) * out.grad; other.grad += 1"
    cls = engine(CLOSURES, "", operator("__pow__", "self.data**other.data", rule))
    assert blamed(check_engine(cls)) == ["__pow__"]


def test_the_class_from_early_in_the_lecture():
    edits = ("other = other if isinstance(other, Value) else Value(other)", "", "__r", "__no_r")
    assert blamed(check_engine(engine(CLOSURES, *edits))) == [
        "__add__",
        "__mul__",
        "__radd__",
        "__rmul__",
    ]


def test_a_class_with_nothing_to_test_does_not_pass():
    assert blamed(check_engine(engine(ONE_OP, "__neg__", "flip"))) == ["__add__"]
    assert blamed(check_engine(dict)) == ["__init__"]
    with pytest.raises(TypeError, match="the class itself"):
        check_engine(Value(1))


def test_endless_code_is_stopped_in_any_thread_and_a_debugger_is_left_in_place():
    cls, seen = engine(CLOSURES, SORT, "        while True: pass\n"), []

    def debugger(*_):
        return None

    def work():
        sys.settrace(debugger)
        seen.extend([blamed(check_engine(cls)), sys.gettrace()])

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(60)
    assert seen == [["backward"], debugger]


def test_labels_that_join_their_operands_labels_take_little_memory():
    joined = "self.label = '(' + f' {_op} '.join(c.label for c in _children) + f'{data})'"
    cls = engine(CLOSURES, "self._op = _op", joined)
    tracemalloc.start()
    report = check_engine(cls)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.ok and "walks every path" not in str(report)
    assert peak < 100e6


RENAMED = {"data": "number", "grad": "slope", "backward": "backprop"}


def renamed(source, names):
    for usual, name in names.items():
        source = source.replace(f".{usual}", f".{name}").replace(f"def {usual}", f"def {name}")
    return engine(source)


@pytest.mark.parametrize("usual", RENAMED)
def test_another_name_is_asked_for_and_then_taken(usual):
    name = RENAMED[usual]
    cls = renamed(CLOSURES, {usual: name})
    (fault,) = check_engine(cls).faults
    assert f"`.{usual}" in fault.message and f"--{usual} NAME" in fault.message
    assert f'check_engine(Value, {usual}="NAME")' in fault.message
    assert check_engine(cls, **{usual: name}).passed == check_engine(engine(CLOSURES)).passed


def test_a_fault_is_told_in_the_classs_own_names():
    cls = renamed(edited(CLOSURES, *KEPT_SET), RENAMED)
    (fault,) = check_engine(cls, **RENAMED).faults
    assert (fault.op, printed_by(fault.witness, cls)) == ("backprop", 0)
    assert fault.message.startswith("`backprop` ") and "x.slope is 0" in fault.message
    with pytest.raises(ValueError, match="bare name"):
        check_engine(cls, backward="backprop()")
