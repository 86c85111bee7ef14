import copy
import gc
import itertools
import pickle
import subprocess
import sys
import threading
import tracemalloc
import weakref
from collections import deque, namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import textbook_programs

from chalkgrad.engine import DomainError, Value, log, trace, value
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.traces import origins_of, source_of
from chalkgrad.engine.graph.view import GraphView, inputs_of
from chalkgrad.nn import MLP, Module, fit


def sources_of(node):
    return [origin[0] for origin in origins_of(node)]


def marked(node):
    source = source_of(node)
    return source.text[slice(*source.span)]


def names_in(root):
    graph = GraphView(root)
    return [str(name) for name in map(Names(graph).known.get, graph.nodes) if name]


def square(x):
    return x * x


def test_a_node_knows_its_calls_its_line_and_its_expression():
    é = Value(2)
    with trace():
        y = square(é + 1) + [é.exp() for _ in range(1)].pop()
        line = sys._getframe().f_lineno - 1
    left, right = inputs_of(y)
    assert source_of(é) is None
    assert str(source_of(y)).startswith(f"test_traces.py, line {line}: y = square(é + 1)")
    assert [(s.function, s.text[slice(*s.span)]) for s in sources_of(left)] == [
        ("test_a_node_knows_its_calls_its_line_and_its_expression", "square(é + 1)"),
        ("square", "x * x"),
    ]
    assert (marked(inputs_of(left)[0]), marked(right)) == ("é + 1", "é.exp()")
    assert len(sources_of(right)) == 1  # a comprehension is no call, in any version of Python


def test_a_statement_over_several_lines_comes_on_one_without_its_comments():
    with trace():
        y = max(
            Value(len("#")),  # the first
            Value(3) * 2,
        )
        for z in [y + 1]:  # a header has no body
            assert source_of(z).text == "for z in [y + 1]"
    assert source_of(y).text == 'y = max(Value(len("#")), Value(3) * 2,)'
    assert marked(y) == "Value(3) * 2"


def test_a_generator_belongs_to_whichever_line_resumed_it():
    def powers(x):
        while True:
            yield (x := x * 2)

    with trace():
        each = powers(Value(1))
        a = next(each)
        b = next(each)
    assert [sources_of(x)[0].text for x in (a, b)] == ["a = next(each)", "b = next(each)"]


def test_names_come_from_variables_that_have_gone():
    def unit(x):
        z = x * 3
        terms = []
        for k in (1, 2):
            terms.append(z.exp() * k)
        return terms[0] + terms[1]

    def run():
        start = [[Value(0.1)]]
        with trace():
            h = start[0][0]
            for _ in range(2):
                h = h * 0.5
            out = unit(h)
        return [out - 1]

    assert names_in(run().pop())[:-1] == [
        *("start[0][0]", "h^(1)", "h^(2)", "z", "terms[0]", "terms[1]", "out")
    ]


def test_values_in_containers_are_named_as_they_would_be_written():
    class Cell(Module):
        def __init__(self):
            self.b = Value(1)

    class Slotted:
        __slots__ = ("unset", "w")

        @property
        def loud(self):
            raise AssertionError("naming must not run the user's code")

    net, slotted = SimpleNamespace(cell=Cell()), Slotted()
    slotted.w, net.again = Value(2), net
    W1 = [[Value(3), Value(4)], [Value(5), Value(6)]]
    flat = [*W1[0], *W1[1]]
    A, queue = np.array([[Value(7)], [Value(8)]]), deque([Value(9)])
    params = {"b": namedtuple("Pair", "left right")(0, Value(10))}
    root = net.cell.b + slotted.w + flat[2] + A[1, 0] + queue[0] + params["b"].right
    assert names_in(root) == [
        *("net.cell.b", "slotted.w", "W1[1][0]", "A[1][0]", "queue[0]", "params['b'].right", "root")
    ]


def test_marimos_private_variables_are_named_as_typed():
    cell = {"_cell_MJUe_p": Value(1), "names_in": names_in}
    exec("found = names_in(_cell_MJUe_p * 2)", cell)
    assert cell["found"][0] == "_p"


def test_notebook_cells_have_their_lines():
    program = (
        "from IPython.core.interactiveshell import InteractiveShell as Shell\n"
        "run = Shell.instance().run_cell\n"
        "run('from chalkgrad.engine import *\\ndef f(x):\\n    return x * 2')\n"
        "run('%precision 3\\nwith trace():\\n    y = f(Value(1))')\n"
        "run('from chalkgrad.engine.graph.traces import *')\n"
        "run('print(*(x[0] for x in origins_of(y)), sep=\"; \")')\n"
        "run('%%time\\nwith trace():\\n    z = f(y) + 1')\n"
        "run('print(source_of(z))')"
    )
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "cell, line 3: y = f(Value(1)); cell, line 3: return x * 2" in said
    assert "cell, line 2: z = f(y) + 1" in said


def test_lines_typed_at_the_prompt():
    typed = (
        "from chalkgrad.engine import Value, trace\n"
        "from chalkgrad.engine.graph.traces import source_of\n"
        "with trace():\n    y = Value(1) * 2\n\nprint([source_of(y).text])\n"
    )
    said = subprocess.run([sys.executable, "-i"], input=typed, text=True, capture_output=True)
    is_kept = sys.version_info >= (3, 13)  # before that, Python forgets what was typed
    assert said.stdout.strip() == str(["y = Value(1) * 2" * is_kept])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in a generator
def test_ctrl_c_anywhere_comes_out_as_itself_and_everything_is_put_back():
    def interrupt_at(count):
        """Python handles a signal on entering a function, and on coming back from one in C."""

        def on_call(frame, event, _):
            nonlocal count
            if event in ("call", "c_return") and "graph" in frame.f_code.co_filename:
                count -= 1
                if count == 0:
                    raise KeyboardInterrupt

        return on_call

    def state():
        return value.allocate, Value.__init__, gc.get_threshold()

    before = state()
    for count in itertools.count(1):
        try:
            sys.setprofile(interrupt_at(count))
            with trace():
                y = square(Value(1))
                y = square(y) + 1
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert state() == before, count
    assert count > 50


def test_code_with_no_source_has_its_line_numbers():
    cell = {"trace": trace, "Value": Value}
    exec("with trace():\n    x = Value(1)\n    y = x * 2", cell)
    assert str(source_of(cell["y"])) == "<string>, line 3"


def test_an_error_points_at_the_line_and_everything_is_put_back():
    before = value.allocate, Value.__init__, gc.get_threshold()
    with pytest.raises(DomainError, match=r"at test_traces.py, line \d+: log\(Value\(-1\)\)$"):  # noqa: SIM117
        with trace():
            log(Value(-1))
    assert (value.allocate, Value.__init__, gc.get_threshold()) == before
    assert vars(Value(1) * 2) == {}
    with pytest.raises(DomainError) as outside:
        log(Value(-1))
    assert "line" not in str(outside.value)


def test_traces_nest_and_each_thread_has_its_own():
    made, began, ended = {}, threading.Event(), threading.Event()

    def other():
        made["plain"] = Value(1) * 2
        with trace():
            began.set()
            ended.wait(60)
            made["later"] = Value(1) * 3

    with trace():
        with trace():
            thread = threading.Thread(target=other)
            thread.start()
            began.wait(60)
        after_inner = Value(1) * 4
    ended.set()
    thread.join()
    assert source_of(made["plain"]) is None
    assert (marked(made["later"]), marked(after_inner)) == ("Value(1) * 3", "Value(1) * 4")
    assert source_of(Value(1) * 5) is None


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_its_lines_and_names(twin):
    root = textbook_programs.lstm(steps=2)
    other = twin(root)
    assert list(map(sources_of, GraphView(other).nodes)) == list(
        map(sources_of, GraphView(root).nodes)
    )
    assert names_in(other)[:-1] == names_in(root)[:-1]


def test_tracing_changes_no_number_and_no_parameter():
    def run():
        net = MLP(2, [3, 1], seed=0)
        net([1, 2]).backward()
        return [(p.data, p.grad) for p in net.parameters()]

    assert trace()(run)() == run()


def test_a_trace_keeps_neither_variables_nor_discarded_nodes():
    def work(x):
        bulky = np.zeros(1000)
        return x * 2, weakref.ref(bulky)

    def peak(rounds):
        tracemalloc.start()
        with trace():
            for _ in range(rounds):
                kept, bulky = work(Value(1))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert bulky() is None and source_of(kept)
        return most

    peak(3000)  # reads this file, and fills Python's own pools
    assert peak(9000) < peak(3000) + 20_000


def test_a_cell_that_is_run_without_its_indent_has_the_right_columns(tmp_path):
    (tmp_path / "app.py").write_text("def _():\n    y = x.tanh() ** 2\n")
    cell = {"x": Value(1)}
    with trace():
        exec(compile("\ny = x.tanh() ** 2", str(tmp_path / "app.py"), "exec"), cell)
    assert (marked(inputs_of(cell["y"])[0]), source_of(cell["y"]).function) == ("x.tanh()", "")


def test_a_trace_does_not_keep_a_model_from_machine_code():
    pytest.importorskip("llvmlite")
    with trace():
        net = MLP(1, [2, 1], seed=0)
        assert fit(net, [0, 1], [1, 0], epochs=3, native=True).path == "native"
    assert fit(net, [0, 1], [1, 0], epochs=3, native=True).path == "native"
