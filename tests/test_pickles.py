"""What users pickled with a release opens in every later one.

Each file in fixtures/pickles was written by support/stored_things.py, at the commit in its name.
"""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import stored_things
from stored_things import X, Y

from chalkgrad import nn
from chalkgrad.engine import Step, Value, diagnose, grad, softmax, tanh
from chalkgrad.viz import draw, explain, step_through

pytestmark = pytest.mark.filterwarnings("ignore::chalkgrad.nn.TrainingWarning")
FILES = sorted((Path(__file__).parent / "fixtures/pickles").glob("*.pickle"))

# A pickle may name these and no others. Each must keep its place and its state, or be migrated.
KEPT = {
    "chalkgrad.engine.compat.copying": {"_blank"},
    "chalkgrad.engine.graph.held_arrays": {"HeldArray"},
    "chalkgrad.engine.graph.source_lines": {"Source"},
    "chalkgrad.engine.native.run.jit_function": {"jit"},
    "chalkgrad.engine.ops.definition": {"Op", "_find"},
    "chalkgrad.engine.ops.gamma": {"polygamma"},
    "chalkgrad.engine.ops.list_functions": {"softmax"},
    "chalkgrad.engine.ops.list_ops": {"softmax_entry"},
    "chalkgrad.engine.ops.value_array": {"ValueArray"},
    "chalkgrad.engine.symbol": {"Symbol"},
    "chalkgrad.engine.value": {"Value"},
    "chalkgrad.nn.default_optimizer": {"StridingAdam"},
    "chalkgrad.nn.embedding": {"Embedding"},
    "chalkgrad.nn.network": {"Layer", "MLP", "Neuron"},
    "chalkgrad.nn.notation": {"ForwardPass", "LayerPass"},
    "chalkgrad.nn.optimizers": {"Adam", "Rprop", "SGD"},
    "chalkgrad.nn.training.checkpoints": {"Checkpoints"},
    "chalkgrad.nn.training.history": {"History", "RunFinding"},
}


@pytest.fixture(params=FILES, ids=lambda file: file.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_a_graph_opens_whole(stored):
    root, a, b, later_ops = stored["graph"]
    fresh = [Value(0.3), Value(0.7)]
    assert (a.label, str(b.label), a.note) == ("a", "b_1^(2)", "an attribute of the user's")
    assert root.data == pytest.approx(stored_things.every_op(*fresh, later_ops).data, rel=1e-14)
    assert grad(root, [a, b]) == pytest.approx([a.grad, b.grad], rel=1e-14)
    assert explain(root, a).total == pytest.approx(a.grad, rel=1e-14)
    assert "cube" in draw(root, level="op").source and "cube" in str(step_through(root))
    assert "stale" not in [finding.kind for finding in diagnose(root)]


@pytest.mark.parametrize("native", [False, True])
def test_training_goes_on_as_it_would_have(stored, native):
    for name, ((model, optimizer, history), options, expected) in stored["runs"].items():
        assert len(history.loss) == 12 and history.unit == "epoch"
        nn.fit(model, X, Y, optimizer=optimizer, epochs=10, seed=0, native=native, **options)
        assert [p.data for p in model.parameters()] == pytest.approx(expected, rel=1e-9), name


def test_a_traced_graph_keeps_its_names():
    root = pickle.loads(FILES[-1].with_stem("cef95de").read_bytes())["graph"][0]
    assert "terms[17]" in draw(root, level="op").source


def test_a_loop_of_the_users_goes_on(stored):
    net, optimizer, run = stored["hand loop"]
    before = net([1, 2]).data
    assert run.delta(19) == pytest.approx(run.outputs[0].data - 1)
    optimizer.zero_grad()
    nn.half_squared_error(net([1, 2]), 1).backward()
    optimizer.step()
    assert optimizer.step_count == 4 and net([1, 2]).data != before


def test_a_history_keeps_its_findings(stored):
    history, messages = stored["failed run"]
    assert [finding.message for finding in history.findings] == messages
    assert pickle.loads(pickle.dumps(history)).loss == history.loss


def test_functions_that_a_model_held(stored):
    compiled, *others = stored["functions"]
    assert compiled(0.5) == pytest.approx(0.46211715726) and others == [tanh, softmax]


def test_one_opens_before_chalkgrad_is_imported():
    program = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read()).__name__)"
    pickled = b"cchalkgrad.nn.history\nHistory\n."
    assert (
        subprocess.check_output([sys.executable, "-c", program], input=pickled).strip()
        == b"History"
    )


def test_a_pickle_names_only_what_is_kept():
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    things = [stored_things.everything(), Value(1).digamma(), Value.array([1])]
    Noting(io.BytesIO(pickle.dumps(things))).load()
    ours = {
        pair for pair in named if not pair[0].startswith(("builtins", "numpy", "stored_things"))
    }
    assert ours == {(module, name) for module in KEPT for name in KEPT[module]}


def test_steps_open():
    assert pickle.loads(b"cchalkgrad.engine.stepping\nStep\n.") is Step


def test_a_method_of_value_pickles():
    assert pickle.loads(pickle.dumps(Value.tanh)) is Value.tanh
