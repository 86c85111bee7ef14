import contextlib
import linecache
import random

import array_programs as programs
import numpy as np
import pytest

from chalkgrad import engine
from chalkgrad.engine import Value, trace
from chalkgrad.viz.arrays.matrix_rules import matrix_rules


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
    space, names, lines = {**vars(engine), **LAZY, "np": np, **start}, list(start), []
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


LAZY = {name: getattr(engine, name) for name in engine.__all__}


def run(seed):
    text, start = random_program(seed)
    file = f"<program {seed}>"
    if seed % 4:
        linecache.cache[file] = len(text), None, text.splitlines(True), file
    space = {**LAZY, "np": np, **start, "assert_true": assert_true}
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
