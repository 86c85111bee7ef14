import contextlib
import linecache
import math
import pickle
import random

import array_programs as programs
import numpy as np
import pytest
from array_programs import leaves, numbers

from chalkgrad import engine
from chalkgrad.engine import Op, Value, relu, softmax, trace
from chalkgrad.nn import MLP, half_squared_error
from chalkgrad.viz import explain, matrix_rules
from chalkgrad.viz.arrays.blackboard import factors_formula


def assert_true(root):
    """All that is shown, against `backward()`. Gives the rules."""
    rules = matrix_rules(root)
    for node in rules.graph.nodes:
        node.grad = 0
    root.backward()

    def close(a, b):
        return np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-8, 1e-9)

    def true(array):
        return np.reshape([rules.graph.nodes[n].grad for n in array.entries.flat], array.shape)

    by_name = {name: array for array, name in rules.notation.identifiers.items()}
    for code in (rules.code, "\n".join(rules.lines.values())):
        exec(code, space := rules.variables)
        for name, gradient in rules.gradients.items():
            assert close(space[f"d{name}"], true(by_name[name])), (name, code)
            assert close(gradient, true(by_name[name]))
    exec("\n".join(step.line for step in rules.steps), space := rules.variables)
    for array, step in {step.source: step for step in rules.steps}.items():
        assert close(space[step.gradient.code], true(array)) and close(step.total, true(array))
    ends = [x for x in rules.arrays if x.is_leaf and not x.is_data and true(x).any()]
    assert set(ends) <= {rules.array_of[rules.graph.number[root]], *(x.source for x in rules.steps)}

    values = {x.formula.text: x.values for x in rules.arrays if x not in rules.notation.unnamed}
    for step in rules.steps:
        factors = step.factors
        if not step.is_fallback:
            letters = [x.letters.replace("1", "") for x in (*factors, step.product)]
            pattern = f"{','.join(letters[:-1])}->{letters[-1]}"
            by_hand = np.einsum(pattern, *(x.numbers.squeeze() for x in factors))
            assert close(by_hand, step.product.numbers.squeeze()), step
        for formula, shown, _ in factors:
            if (named := values.get(formula.text.removesuffix("ᵀ"))) is not None:
                meant = named.T if formula.text.endswith("ᵀ") else named
                assert close(shown.squeeze(), meant.squeeze()), step
    for array in rules.arrays:
        readings = rules.notation.readings[array]
        if readings and all(reading.can_run for reading in readings):
            forward = rules.forward(array)
            assert close(eval(forward.code, {"np": np, **forward.variables}), array.values), array
    return rules


def equations(rules):
    return [step.equation.text for step in rules.steps]


TEXTBOOK = {
    programs.two_layers: ["∂L/∂W1 = δ_z1 xᵀ", "∂L/∂h = W2ᵀ δ_z2", "δ_z1 = ∂L/∂h ⊙ h ⊙ (1 − h)"],
    programs.column_vectors: ["∂L/∂W1 = δ_z xᵀ", "∂L/∂b1 = δ_z"],
    programs.batch: ["∂L/∂W1 = Xᵀ δ_Z", "∂L/∂H = δ_P W2ᵀ", "∂L/∂b1 = Σ_{rows} δ_Z"],
    programs.comprehensions: ["∂L/∂W1 = δ_z xᵀ", "∂L/∂h = W2ᵀ δ_out", "δ_z = ∂L/∂h ⊙ (1 − h²)"],
    programs.loop_over_examples: ["∂L/∂W = δ_zᵀ X", "∂L/∂b = Σ_{rows} δ_z"],
    programs.mlp: ["∂L/∂a^(3) = a^(3) − y", "∂L/∂a^(2) = W^(3)ᵀ δ^(3)", "∂L/∂W^(2) = δ^(2) xᵀ"],
    programs.mlp_on_a_batch: ["∂L/∂W^(3) = δ^(3)ᵀ a^(2)", "∂L/∂b^(2) = Σ_{rows} δ^(2)"],
    programs.classifier: ["δ^(3) = (∂L/∂v_1)[:, None] ⊙ (softmax(z^(3)) − y)"],
    programs.softmax_then_log: ["δ_z = p ⊙ (∂L/∂p − (Σ ∂L/∂p ⊙ p))"],
    programs.softmax_by_hand: ["δ_Z = ∂L/∂E ⊙ E", "∂L/∂W = Xᵀ δ_Z"],
    programs.rnn: ["∂L/∂Wh += δ^(1) h^(0)ᵀ", "∂L/∂h^(2) = Whᵀ δ^(3)", "∂L/∂Wx += δ^(2) x^(2)ᵀ"],
    programs.rnn_of_layers: ["∂L/∂W^(1) += δ^(1) x^(1)ᵀ"],
    programs.attention: [
        *("δ_V = Aᵀ δ_out", "∂L/∂A = δ_out Vᵀ", "δ_Q = (∂L/∂(Q Kᵀ)) K", "δ_K = (∂L/∂(Q Kᵀ))ᵀ Q"),
        "∂L/∂S = A ⊙ (∂L/∂A − (Σ_{columns} ∂L/∂A ⊙ A))",
    ],
    programs.batch_norm: ["∂L/∂gamma = Σ_{rows} ∂L/∂out ⊙ xhat", "∂L/∂beta = Σ_{rows} ∂L/∂out"],
    programs.convolution: ["∂L/∂w[j] = Σ_{i} δ_y[i] · x[i+j]", "∂L/∂x[i+j] += δ_y[i] · w[j]"],
    programs.convolution_of_an_image: ["∂L/∂K[k, l] = Σ_{i, j} δ_Y[i, j] · image[i+k, j+l]"],
    programs.residual: ["∂L/∂x += ∂L/∂y", "∂L/∂x += Wᵀ (∂L/∂(W x))"],
    programs.embedding: ["∂L/∂E[ids] += δ_Z Wᵀ", "∂L/∂W = E[ids]ᵀ δ_Z"],
    programs.embedding_layer: ["∂L/∂table.rows[idx] += δ_z layer.W"],
}


@pytest.mark.parametrize("program", TEXTBOOK, ids=lambda program: program.__name__)
def test_the_textbook_rule_with_no_fallback(program):
    L = program()
    L.label = "L"
    rules = assert_true(L)
    assert set(TEXTBOOK[program]) <= set(equations(rules))
    assert not any(step.is_fallback for step in rules.steps)


# Random programs. Sizes repeat, so that many matrices are square or have one row.

ENGINE = {name: getattr(engine, name) for name in engine.__all__}
FORMS = [
    *("{a} @ {b}", "{a}.T @ {b}", "{a} @ {b}.T", "{a} @ {b} + {c}", "np.tanh({a} @ {b})"),
    *("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} * {b} + {c}", "{a} / (2 + {b} ** 2)"),
    *("{a} + {a}.T", "np.outer({a}, {b})", "-{a}", "{a} * 3", "relu({a})", "sigmoid({a})"),
    *("abs({a})", "leaky_relu({a})", "gelu({a})", "clip({a}, -0.5, 0.5)", "np.sin({a}.T)"),
    *("{a}.sum(axis=0)", "{a}.mean(axis=-1, keepdims=True)", "{a} - {a}.mean()", "{a}.max(axis=0)"),
    *("np.array(softmax({a}))", "np.array(softmax({a}.T)).T", "np.array(log_softmax({a}))"),
    *("np.array([logsumexp(r) for r in {a}])", "np.array([maximum(r) for r in {a}])"),
    *("{a}[1:] + {a}[:-1]", "{a}[::-1] * {b}", "{a}[[0, -1, 0]] * 2", "{a}[:, :1] * {b}"),
    *("{a}.reshape(-1) * 2", "np.tanh(np.concatenate([{a}, {b}]))", "np.cumsum({a}, axis=0)"),
    *("{a}[:, None] * {b}", "np.tensordot({a}, {b}, 1)", "np.diag({a}) * 2", "np.tril({a}) @ {b}"),
    *("np.convolve({a}, {b})", "np.convolve({a}, {b}, 'valid')", "np.pad({a}, 1)[:-2] * 2"),
    *("np.convolve(np.pad({a}, 1), {b}, 'valid')", "{a}[[[0, 0], [-1, 0]]].reshape(2, -1) * 2"),
]


def random_program(seed):
    """Its text, and the arrays that it starts from."""
    rng, start = random.Random(seed), {}
    sizes = [rng.randint(1, 5) for _ in range(2)]
    for k in range(5):
        shape = rng.choices(sizes, k=rng.choice([1, 2, 2, 2, 3]))
        x = np.random.default_rng([seed, k]).normal(size=shape)
        kind = rng.choice(["any", "any", "any", "symmetric", "zero", "ones"])
        x = x + x.T if kind == "symmetric" and x.shape == x.T.shape else x
        x = x * 0 + (kind == "ones") if kind in ("zero", "ones") else x
        start[f"A{k}"] = x if k > 2 else Value.array(x, f"A{k}" * (rng.random() < 0.3))
    space, names, lines = {**ENGINE, "np": np, **start}, list(start), []
    while len(lines) < 5:
        a, b, c = rng.choice(names[-3:] + names[:1]), rng.choice(names), rng.choice(names)
        line = f"Y{len(lines)} = " + rng.choice(FORMS).format(a=a, b=b, c=c)
        with contextlib.suppress(ValueError, TypeError, IndexError, AttributeError):
            exec(line, space)
            result = space[line[:2]]
            is_array = isinstance(result, np.ndarray) and 0 < result.size < 130
            if is_array and any(isinstance(x, Value) for x in result.flat):
                names.append(line[:2])
                lines.append(line)
    return "\n".join([*lines, "L = np.sum(np.sin(Y4 + Value(1))) + np.sum(Y2 * Y2)"]), start


def run(seed):
    text, start = random_program(seed)
    file = f"<program {seed}>"
    if seed % 4:
        linecache.cache[file] = len(text), None, text.splitlines(True), file
    space = {**ENGINE, "np": np, **start, "assert_true": assert_true}
    with trace() if seed % 3 else contextlib.nullcontext():
        exec(compile(text, file, "exec"), space)
    try:
        return eval("assert_true(L)", space)
    except Exception as error:
        error.add_note(f"{seed}: { {name: x.shape for name, x in start.items()} }\n{text}")
        raise


def test_the_lines_of_random_programs_give_the_true_gradients():
    steps = [step for seed in range(80) for step in run(seed).steps]
    assert len(steps) > 500
    assert 0 < sum(step.is_fallback for step in steps) < len(steps) / 5


def test_the_jacobian_stands_in_where_there_is_no_pattern():
    x = Value.array([1, 2, 3], "x")
    with trace():
        y = [sum(x[j] * x[j] for j in range(i + 1)) + 0 * x[i] for i in range(3)]
        L = sum(v * k for k, v in enumerate(y, 1))
    [step] = [step for step in assert_true(L).steps if step.is_fallback]
    assert step.factors[0].formula.text == "Jᵀ"
    assert step.factors[0].numbers.tolist() == [[2, 2, 2], [0, 4, 4], [0, 0, 6]]

    x = leaves(30)
    with trace():
        L = np.tanh([sum(x[:k] * x[:k]) for k in range(2, 31)]).sum()
    [step] = [step for step in assert_true(L).steps if step.is_fallback]
    assert "Jᵀ" in factors_formula(step).text and "bincount" in step.line


def test_a_symmetric_matrix_is_transposed_where_it_should_be():
    W, x = Value.array(np.zeros((2, 2)), "W"), Value.array([1, 2], "x")
    S = np.array([[1.0, 2], [2, 3]])
    with trace():
        z = W @ x
        u = W.T @ z
        P = S @ W
        Q = S.T @ W
        L = np.sin(u).sum() + np.sin(P).sum() + np.sin(Q).sum()
    wanted = {"∂L/∂x = Wᵀ δ_z", "δ_z = W δ_u", "∂L/∂W += Sᵀ δ_P", "∂L/∂W += S δ_Q"}
    assert wanted <= set(equations(assert_true(L)))


def test_a_row_times_a_matrix_is_a_matrix_product():
    M, x = leaves(3, 3), leaves(3, 1)
    with trace():
        f = (x.T @ M @ x).item()
    wanted = {"∂f/∂x += (xᵀ M)ᵀ", "∂f/∂(xᵀ M) = xᵀ", "∂f/∂M = x (∂f/∂(xᵀ M))"}
    assert wanted <= set(equations(assert_true(f)))


def test_signs_and_ones_are_multiplied_out():
    z = leaves(2, 3)
    with trace():
        a = 1 / (1 + np.exp(-z))
        L = (a**2).sum(axis=1).mean()
    lines = assert_true(L).lines
    assert lines["a"] == "da = a"
    assert lines["z"] == "dz = da / (1 + np.exp(-z)) ** 2 * np.exp(-z)"


def test_a_vector_that_meets_each_row_lies_flat():
    X, gamma = leaves(3, 3), leaves(3)
    with trace():
        out = gamma * X
        L = np.sin(out).sum()
    [step] = [step for step in assert_true(L).steps if step.source.name == "X"]
    upstream, scale = (factor.numbers for factor in step.factors)
    assert scale.shape == (1, 3) and (upstream * scale == step.share).all()


@pytest.mark.parametrize(
    ("gate", "line"),
    [
        (lambda Z: np.maximum(0, Z), "dZ = dH * (Z > 0)"),
        (lambda Z: np.maximum(Z, 0.0), "dZ = dH * (Z > 0)"),
        (lambda Z: np.minimum(Z, 1), "dZ = dH * (Z < 1)"),
        (lambda Z: np.maximum(Z, 0.1 * Z), "dZ = dH * (Z > 0.1 * Z)"),
        (lambda Z: np.clip(Z, -1, 1), "dZ = dH * np.where((Z < -1) | (Z > 1), 0, 1)"),
        (lambda Z: np.maximum(Z, Z[0, 0].data), " + 0.5 * (Z == "),
    ],
)
def test_numpys_gates_have_rules(gate, line):
    X, W1, W2 = numbers(5, 3), leaves(3, 4), leaves(4, 2)
    with trace():
        Z = np.dot(X, W1)
        H = gate(Z)
        L = np.sin(H @ W2).sum()
    rules = assert_true(L)
    assert line in rules.code and not any(step.is_fallback for step in rules.steps)


def test_a_gate_that_makes_no_nodes_is_told_how_to_keep_its_rule():
    X, W1, W2 = numbers(5, 3), leaves(3, 4), leaves(4, 2)
    with trace():
        hidden = np.maximum(0, np.array(X @ W1))
        L = np.sin(hidden @ W2).sum()
    rules = assert_true(L)
    assert {"relu(z)" in step.note.text for step in rules.steps if step.is_fallback} == {True}
    assert np.array_equal(rules.variables.get("X", X), X)  # its name goes to no other numbers


def test_a_sum_is_bracketed_before_another_term():
    a = leaves(3)
    with trace():
        L = a.sum() - 5
    rules = assert_true(L)
    assert rules.forward(rules.arrays[-1]).formula.text == "(Σ a) − 5"


def test_a_note_typesets_the_names_in_it():
    W, h = leaves(2, 2), leaves(2)
    with trace():
        for _ in range(2):
            h = h + np.tanh(W @ h)
        L = h.sum()
    notes = [step.note for step in matrix_rules(L).steps if step.note]
    assert "h^(1) is used 2 times, so its shares add up" in [note.text for note in notes]
    assert not any("wedge" in note.latex or "^" in note.html for note in notes)


def test_one_row_stays_a_matrix():
    rules = assert_true(programs.batch(rows=1))
    assert rules.lines["W1"] == "dW1 = X.T @ dZ" and rules.gradients["Z"].shape == (1, 4)


def test_entries_that_do_not_lead_to_the_root_are_there_with_no_gradient():
    rules = matrix_rules(programs.softmax_by_hand())
    assert (rules.gradients["P"] != 0).tolist() == np.eye(3, dtype=bool)[[2, 0, 1, 2]].tolist()
    assert not matrix_rules(programs.embedding()).gradients["E"][[2, 4]].any()


def test_a_slope_that_cannot_be_written_out_is_given_by_its_numbers():
    cosh = Op("cosh", math.cosh, lambda y, x: math.sinh(x))
    x = Value.array([0.5, 1], "x")
    L = cosh(x).sum()
    assert assert_true(L).steps[-1].equation.text.endswith("⊙ cosh′(x)")


def test_a_flat_tail_keeps_its_digits_and_a_closed_edge_stops_infinity():
    x = Value.array([30, 0], "x")
    L = np.tanh(x).sum()
    assert matrix_rules(L).steps[-1].share[0] == pytest.approx(
        math.cosh(30) ** -2, rel=1e-12, abs=0
    )
    L = np.sqrt(relu(x)).sum()
    assert matrix_rules(L).steps[-1].share.tolist() == [pytest.approx(0.5 / 30**0.5), 0]


def test_the_numbers_are_those_that_the_forward_pass_read():
    W, x = leaves(2, 2), leaves(2)
    L = np.tanh(W @ x).sum()
    W[0, 0].data += 5
    assert_true(L)


@pytest.mark.parametrize("label", ["np", "lambda", "dx", "a b", "1", "x); print(", "θ₁", "<b>\n"])
def test_any_label_makes_lines_that_run(label):
    x, W = Value.array([1, 2], "x"), Value.array(numbers(2, 2), label)
    assert_true((softmax(W @ x) * x).sum())


def test_a_copy_has_the_same_rules():
    L = programs.attention()
    assert matrix_rules(pickle.loads(pickle.dumps(L))).lines["K"] == matrix_rules(L).lines["K"]


def test_the_last_example_of_a_loop_stays_in_its_batch():
    net, losses = MLP(2, [3, 2], seed=0), []
    for x in numbers(4, 2):
        out = net(x)
        loss = half_squared_error(out, [0, 1])
        losses.append(loss)
    assert assert_true(sum(losses)).gradients["z2"].shape == (4, 3)


def test_whole_numbers_take_no_name_that_their_line_did_not_read():
    W, x, y = leaves(2, 2), np.array([1.0, 0]), np.array([0.0, 1])
    with trace():
        a = engine.sigmoid(W @ x)
        L = -np.sum(y * np.log(a) + (1 - y) * np.log(1 - a))  # 1 - y happens to equal x
    assert "x" not in assert_true(L).lines["a"]


def test_the_largest_score_is_not_taken_for_the_true_class():
    scores, y = np.array(Value.array([[1, 3, 2], [5, 4, 0]])), np.array([1, 0])
    with trace():
        e = np.exp(scores - scores.max(axis=1, keepdims=True))
        L = -np.log(e[range(2), y] / e.sum(axis=1)).sum()
    rules = assert_true(L)
    assert "y)" in rules.lines["e"] and "y)" not in rules.lines["scores"]
    assert "idx = [1, 0]" in str(explain(L, scores))


def test_what_is_computed_twice_without_a_trace_is_two_arrays():
    z = leaves(3)
    p = np.exp(z) / np.exp(z).sum()
    assert {x.shape for x in assert_true(-np.log(p[0])).arrays} == {(), (3,)}


def test_a_loss_in_an_array_of_one_entry():
    w = leaves(1, 3)
    assert matrix_rules(w @ w.T).gradients["w"].tolist() == (2 * numbers(1, 3)).tolist()


def test_an_array_that_the_root_does_not_use_keeps_its_name():
    W, b = leaves(2, 2), leaves(2)
    C = (W @ [1, 2]).sum()
    assert str(explain(C, b)).startswith("∂C/∂b = [0, 0]")


def test_data_is_not_given_the_name_of_other_numbers():
    B, X, weights = leaves(2, 2), numbers(5, 5), numbers(3, 2)
    with trace():
        L = (B * weights[1:]).sum()
    assert np.array_equal(assert_true(L).variables.get("X", X), X)


def test_scalars_in_a_list_keep_their_names():
    w1, w2, W = Value(2), Value(3), Value(5)
    L = w1 * w2 + W
    assert "L = w1 · w2 + W" in str(explain(L, [w1, w2]))
