"""What students answer in the course's exercises, and what its prose says of its training runs."""

RIGHT = "Right!"
NO_CAUSE = "Not quite. Go through it"
SIGN = "Not quite.*wrong sign"


def hint(words):
    return f"Not quite.*{words}"


# Each takes the place of None in every exercise, and must get a sentence.
NONSENSE = [
    "nn.fit(nn.MLP(1, [1]), [0], [1], steps=1)",
    "engine.Value(12345)",
    "'six'",
    "[]",
    "np.nan",
]
IMPORTS = "import numpy as np; from chalkgrad import engine, nn"

# For each exercise: part of its solution ("" for all of it), what is written in its place, and
# what the check must reply.
ANSWERS = {
    "01": [
        [
            ("", "ds_dp = Value(6)", RIGHT),
            ("-6 * 1 + ", "", hint("goes through r. There is")),
            (" + -6 * -2", "", hint("goes straight to p. There is")),
            ("-6 * -2", "-6 * 2", hint("loses its sign")),
            ("-6", "-3", hint("half")),
            ("", "ds_dp = 30", NO_CAUSE),
        ],
        [
            ("return (", "return Value(1) * (", RIGHT),
            ("(2 * h)", "h", hint("twice the slope")),
            ("(2 * h)", "2 * h", hint("brackets")),
            ("g(x - h)) / (2 * h)", "g(x)) / h", hint("right only")),
            ("g(x + h) - g(x - h)", "g(x - h) - g(x + h)", SIGN),
            ("g(x + h) - g(x - h)", "f(x + h) - f(x - h)", hint("not f")),
            (") - g", ") + g", NO_CAUSE),
            ("(2 * h)", "(h - h)", hint(r"ZeroDivisionError.*/ \(h - h\)")),
        ],
    ],
    "02": [
        [
            ("w2.data", "w2", RIGHT),
            ("w2.data * ", "", hint("lacks the rate from a2 to z3")),
            ("x0 * ", "", hint("from w1 to z2")),
            ("a2 * (1 - a2) * ", "", hint("from z2 to a2")),
            ("a3 - y0", "y0 - a3", SIGN),
            ("x0", "x1 * 2", NO_CAUSE),
        ],
        [
            ("0.3", "net.bias(3)", RIGHT),
            ("", "new_b2 = 0.595", RIGHT),
            ("(1 * a3", "(a2 * a3", hint("weight's step")),
            ("0.3 -", "0.3 +", hint("uphill")),
            ("eta * ", "", hint("leaves out the rate")),
            ("0.3", "-0.2", NO_CAUSE),
        ],
    ],
    "03": [
        [
            (".data", "", RIGHT),
            ("weight(4, j)", "weight(3, j)", hint("unit 3's tau")),
            ("a[2]", "a[1]", hint("wrong input")),
            ("a[2] * ", "", hint("unit 4's delta")),
            ("a[4] * (1 - a[4]) * ", "", hint("lacks the slope")),
            ("a[4]", "a[3]", hint("slope of unit 3")),
            ("(5, 6)", "[5]", hint("unit 5 alone")),
            ("(1 - a[4])", "(1 + a[4])", NO_CAUSE),
        ],
        [
            ("sizes[2:]", "sizes[1:]", hint("fixed the first hidden unit")),
            ("sizes[2:]", "sizes[2:-1]", hint("which output")),
            ("math.prod", "sum", hint("do not add")),
            ("math.prod(sizes[2:])", "10", NO_CAUSE),
            ("return ", "", hint("`return` missing")),
            ("math.prod(sizes[2:])", "2 ** (len(sizes) - 2)", NO_CAUSE),
        ],
    ],
    "04": [
        [
            ("return ", "return Value(1) * ", RIGHT),
            ("y_hat - y", "(y_hat - y) * y_hat * (1 - y_hat)", hint("output's sigmoid")),
            (" * h * (1 - h)", "", hint("lacks its slope")),
            ("delta1, x", "x, delta1", hint(r"shape \(3, 2\).*shape \(2, 3\)")),
            ("W2.T", "W2", hint("ValueError")),
            ("(1 - h)", "(1 + h)", NO_CAUSE),
        ],
        [
            ("return eta", "return -eta", RIGHT),
            ("eta / (1 -", "eta * (1 +", hint("second step")),
            ("eta /", "1 /", hint("units of eta")),
            ("1 - alpha", "1 + alpha", NO_CAUSE),
        ],
    ],
    "05": [
        [
            ("parameters())", "parameters(), create_graph=True)", RIGHT),
            ("X[rows], Y[rows]", "X, Y", hint("whole set's")),
            ("grad(cost", "grad(len(rows) * cost", hint("the sum")),
            ("net.parameters()", "net.parameters()[:3]", hint("19 numbers.*3 numbers")),
            ("Y[rows]", "X[rows]", NO_CAUSE),
        ],
        [
            ("10**2", "10", hint("Batches of 40 divide the spread by 3")),
            ("4 * ", "", hint("Batches of 100")),
            ("* 10**2", "/ 10", hint("between 1 and")),
        ],
    ],
    "06": [
        [
            (
                "[4, 8, 16, 32, -32, -16, -8, -4]",
                "np.array([8, -4, 32, 16, -16, -32, 4, -8])",
                RIGHT,
            ),
            ("16, 32, -32, -16", "12, 16, -16, -12", hint("not symmetric.*sum is 0")),
            ("-", "", hint("which is symmetric")),
            ("32, -32, ", "", hint("8 numbers.*6 numbers")),
        ]
    ],
    "07": [
        [
            ("-0.75", "Value(-1)", RIGHT),
            ("-0.75", "-2", hint("still off")),
            ("-0.75", "-1.5", hint("still off")),
            ("-0.75", "0", hint("on for all three")),
        ],
        [
            ("(1 / 16)", "Value(1 / 16)", RIGHT),
            (" ** 0.5", "", hint("deltas go from")),
            ("1 / 16", "2 / 16", hint("deltas go from")),
            ("= (", "= -(", hint("positive")),
        ],
    ],
    "08": [
        [
            ("+= out.data *", "+= self.data *", hint("`exp`")),
            ("+= (1 -", "= (1 -", hint("`tanh` assigns")),
            ("out.data * out.grad", "out.data", hint("`exp`")),
            ("    return out\n\n\n", "\n\n", hint("tanh should return its new node")),
        ],
        [
            ("b / r", "2 * b / r", hint("rule of distance")),
            ("b / r", "a / r", hint("rule of distance")),
            ("b / r", "abs(b) / r", hint("rule of distance")),
        ],
    ],
    "09": [
        [
            (" - np.eye(len(z))[t]", "", hint("first term add")),
            ("np.eye(len(z))[t]", "1", hint("Only the right class")),
            ("p / p.sum()", "np.exp(z)", hint("dividing")),
            ("p / p.sum() -", "-p / p.sum() +", SIGN),
            ("[t]", "[0]", NO_CAUSE),
        ],
        [
            ("[10]", "[32, 10]", hint("2,410 parameters")),
            ("\nfit(", "\nsmall = fit(", hint("the history")),
            ("\nfit(", "\n# fit(", hint("650 parameters")),
            ("", "small = MLP(64, [1])", hint("10 outputs")),
        ],
    ],
    "10": [
        [
            ("np.tanh(z) ** 2", "z**2", hint("gradient for")),
            ("upstream * ", "", hint("gradient for z")),
            ("np.tanh(z)", "a", hint(r"NameError.*return upstream \* \(1 - a ")),
            ("(1 - np.tanh(z) ** 2)", "(np.tanh(z) ** 2 - 1)", SIGN),
            ("** 2)", "** 2).T", hint("ValueError")),
        ],
        [
            ("0.02", "0.01", hint(r"by -0.01 \*")),
            ('("W1", "W2")', "params", hint("b1")),
            ("mended_gradient(", "gradient(", hint("W1")),
        ],
    ],
    "11": [
        [
            ("score / temperature", "score * temperature", hint("multiplies")),
            (" / temperature", "", hint("no effect")),
            ("softmax", "np.exp", hint("dividing")),
            ("score / temperature", "score / temperature**2", NO_CAUSE),
        ],
        [
            ("math.log(", "math.log2(", hint("bits")),
            ("np.mean", "sum", hint("the sum")),
            ("in text]", "in set(text)]", hint("each kind of token once")),
            ("-math", "math", SIGN),
        ],
    ],
}

# Long runs magnify rounding, so the prose quotes no figures from them. This is what it says in
# words. A playground takes the steps that `fit` takes, so `fit` plays it here.
CLAIMS = {
    "06": """
assert sum(solves(net, *datasets.xor()) for net, _ in runs) >= 16
assert len(solved) >= 18
assert trained.count(100) > 10 and 25 < sum(held_out) < 55
assert learn_families(0, 0.3, 1, papers_error)[1] == 0
assert all(max(best_unit(net, trait)[1] for net in family_nets) > 0.8 for trait in traits.values())
for data, start, lr in [(datasets.xor(), 0.5, 4 * 0.5), (datasets.symmetry(6), 0.3, 64 * 0.05)]:
    played = new_net(data[0].shape[1], [2, 1], start, seed=0)
    fit(played, *data, optimizer=SGD(played.parameters(), lr=lr, momentum=0.9), steps=3000)
    assert solves(played, *data)
""",
    "07": """
def played(net, lr):
    options = {"loss": binary_cross_entropy, "optimizer": SGD(net.parameters(), lr)}
    return fit(net, *datasets.xor(), steps=3000, **options).loss[-1]
assert min(played(deep_net("sigmoid"), lr) for lr in (0.1, 1)) > 0.685
assert played(deep_net(**cure), 0.1) < 0.01
""",
    "09": """
assert np.mean(net.predict(X).argmax(axis=1) == Y) > 0.99 > np.mean(guesses == Y_test) > 0.94
assert unseen > 0.97
played, unseen_losses = MLP(2, [8, 8, 1], activation="tanh", seed=0), []
options = {"loss": binary_cross_entropy, "optimizer": Adam(played.parameters(), lr=0.01)}
for steps in (1, 120, 2000):
    fitted = fit(played, *few, steps=steps, **options).loss[-1]
    each = [binary_cross_entropy(played(x), y).data for x, y in zip(*held_out)]
    unseen_losses.append(np.mean(each))
first, best, last = unseen_losses
assert first > best < last / 1.5 and fitted < 0.05
""",
    "10": """
rows = gradcheck(loss, start, grad=gradient).rows
assert {row.name[8:10] for row in rows if row.verdict != "right"} == {"W1", "b1"}
rows = gradcheck(linear, W, b, x, vjp=linear_backward).rows
assert {row.name[0] for row in rows if row.verdict != "right"} == {"x"}
assert gradcheck(loss, start, grad=mended_gradient)
assert np.allclose(dW2, rules.gradients["W2"]) and not np.allclose(dh, rules.gradients["h"])
assert gradcheck(linear, np.eye(3), b, x, vjp=linear_backward)
""",
    "11": """
assert loss_on(studied) < loss_on(held_out) < 2.3
assert len(model.parameters()) > len("".join(studied))
assert encode("Mar") == encode("mar")
assert 0 < sum(name in studied for name in made_up) < len(made_up)
""",
}
