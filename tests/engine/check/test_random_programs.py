from collections import Counter

import micrograd.engine
import pytest
from hypothesis import Phase, find, given, settings
from mpmath_functions import MPMATH, true_value_and_gradients

import chalkgrad.engine
from chalkgrad.engine import Op, Value
from chalkgrad.engine.check import expressions

MICROGRAD_OPS = ["+", "-", "*", "/", "**", "neg", "relu"]
KNOWN_TO_MPMATH = [*MPMATH, "+", "-", "*", "/", "**", "neg", "abs"]


def run(program, cls):
    xs = [cls(x) for x in program.point]
    y = program(*xs)
    y.backward()
    return [y.data, *(x.grad for x in xs)]


@settings(max_examples=200)
@given(expressions(KNOWN_TO_MPMATH, variable_exponents=True))
def test_values_and_gradients_agree_with_mpmath(program):
    value, gradients = true_value_and_gradients(program)
    assert run(program, Value) == pytest.approx([value, *gradients], rel=1e-9, abs=1e-9)


@given(expressions(MICROGRAD_OPS, kinks=True))
def test_a_program_runs_on_micrograd(program):
    assert run(program, micrograd.engine.Value) == pytest.approx(run(program, Value), abs=1e-9)


@given(expressions())
def test_the_printed_source_is_the_same_function(program):
    names = dict(vars(chalkgrad.engine))
    exec(str(program), names)
    assert names["f"](*map(Value, program.point)).data == program(*program.point)


def test_programs_cover_the_table_and_share_their_subexpressions():
    names, sharing = set(), []

    @settings(max_examples=300)
    @given(expressions(min_size=6))
    def collect(program):
        names.update(line.op.name for line in program.lines)
        uses = Counter(x for line in program.lines for x in line.operands if str(x)[0] == "v")
        sharing.append(max(uses.values(), default=0) > 1)

    collect()
    quick = settings(max_examples=5000, phases=[Phase.generate])
    for name in set(KNOWN_TO_MPMATH) - names:  # by chance
        find(
            expressions(min_size=6),
            lambda program, name=name: any(line.op.name == name for line in program.lines),
            settings=quick,
        )
    assert sum(sharing) > len(sharing) / 2


def test_kinks_appear_only_on_request():
    assert find(expressions(["relu"], kinks=True), lambda p: p.point == (0,)).lines

    @given(expressions(["relu"], max_variables=1))
    def keeps_clear(program):
        assert program.point != (0,)

    keeps_clear()


@given(expressions([Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)], max_size=1))
def test_a_users_op_can_be_drawn(program):
    (x,) = program.lines[0].operands
    assert program(*map(Value, program.point)).data == program.point[int(x[1])] ** 3


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"tanh.*it got 'tahn'"):
        expressions(["+", "tahn"])
    with pytest.raises(ValueError, match="min_size <= max_size"):
        expressions(max_size=0)
    with pytest.raises(TypeError, match="takes 1 value"):
        find(expressions(), bool)(1, 2)
