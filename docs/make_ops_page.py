"""Writes docs/ops.md from the op table: `python docs/make_ops_page.py`."""

from pathlib import Path

from chalkgrad.engine import Op, Value
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM
from chalkgrad.viz.maths.op_formulas import forward_formula, local_formula

PAGE = """\
# The ops

<!-- Written by make_ops_page.py from the op table. -->

An op with a name is a function of `chalkgrad.engine`, which takes Values or plain numbers. One that
does not take a list is also a method, under NumPy's name too: `asin(v)` is `v.asin()` and
`v.arcsin()`. Given lists or arrays, it goes entry by entry and answers in the same shape. The three
losses are called from `chalkgrad.nn`. Ops on lists are shown short, and `y` is the result.

| Op | Result | Partials, input by input | Domain | Kink | Closed where |
|---|---|---|---|---|---|
{rows}

The partials are shown as a textbook prints them. They are computed in forms that keep their digits:
tanh′(20) is 1.7e-17, where 1 − tanh² rounds to 0. `leaky_relu` takes `slope=`, by default 0.01.
`lgamma` is log |Γ(x)|, SciPy's `gammaln`.

## Softmax

`softmax` and `log_softmax` take a list of scores, or a matrix row by row.

Each entry of a `softmax` of up to four scores has an edge to every score, as in the table. A longer
one, and any `log_softmax`, has two more nodes, which its entries share, so that a backward pass
takes time in proportion to its length:

| Node | Is |
|---|---|
| `top` | the largest score |
| `rest` | the sum of exp(x − top) over all the other scores |
| an entry | exp(x − top) / (1 + rest), or its logarithm |

An entry with over 99% of the whole is 1 / (1 + rest), and gets all its gradient through `rest`.
That keeps the digits of p(1 − p).

## Kinks and closed edges

| At | The slope is |
|---|---|
| `relu(0)`, `abs(0)`, `hypot(0, 0)`, `atan2(0, 0)` | 0 |
| `clip` at a bound | 1, as in PyTorch |
| `leaky_relu(0)` | the slope of the left side |
| a tie in `maximum` or `minimum` | split evenly between the winners |
| `x**0` | 0 for every x |
| `sqrt(0)` | `inf` |
| `a**b`, by b | 0 at a = 0 < b, and NaN at a < 0 |

A closed edge passes nothing at all. A path through one, or from a zero `jvp` seed, adds 0 even if
an infinite slope lies on it, so `sqrt(relu(x))` at −1 has gradient 0. Any other 0 × inf is NaN.

## Errors, infinities and NaN

Outside its domain, and wherever Python's `math` overflows, an op raises `DomainError` on the line
that called it:

```pycon
>>> from chalkgrad.engine import Value
>>> Value(-1, label="p").sqrt()
Traceback (most recent call last):
chalkgrad.engine.stand_ins.reals.DomainError: sqrt(p = -1.0) is undefined: sqrt needs x >= 0
```

`+ - * /` overflow to `inf`, as floats do. `tanh`, `sigmoid`, `softplus`, `softmax`, `logsumexp`,
`logaddexp`, `log_softmax` and the two entropies never overflow. A NaN passes through every op, but
for `hypot(inf, nan)`, which is `inf`. The backward pass never raises for numerical reasons:
an infinite slope is a signed `inf`.

## Accuracy

The tests hold each op's value and first derivative within 1e-12 of mpmath's, relative, for inputs
from 1e-300 to 1e300, wherever the true result is a normal float. There are four exceptions, where
terms cancel and the error is small beside the largest term instead:

- silu′ and gelu′, next to their zeros (x ≈ −1.278 and −0.752);
- `lgamma`, `digamma` and their derivatives, next to their zeros below 0;
- the entropies' slopes, next to the optimum of a target that is not 0 or 1;
- `weighted_sum`, which rounds as `b + w1*x1 + w2*x2` does, so that a neuron gives the same number
  as one written by hand. `total` rounds only once.
"""


def row(op: Op) -> str:
    names = {1: ["x"], 3: ["x", "low", "high"]}.get(op.arity, ["a", "b"])
    if op is WEIGHTED_SUM:
        names = ["w", "x", "b"]
    elif op.name.endswith(("entropy", "error")):
        names = ["a", "b", "s", "t"] if op.name == "cross_entropy" else ["a", "t"]
    elif op.defaults:
        names = ["x", *op.defaults]

    def at(*numbers: float) -> Value:
        return op(*(Value(x, label=name) for x, name in zip(numbers, names, strict=False)))

    def name_of(node: Value) -> str:
        return node.label or "y"

    points = [at(1.5 if op.name == "acosh" else 0.75, 0.25, 0.5, 0.5)]
    if op.kink:  # show the other side too
        points.append(at(-0.75, 0.25, 0.5))
    if op.name == "clip":
        points.insert(0, at(0.3, 0.25, 0.5))
    partials = [
        " or ".join(dict.fromkeys(local_formula(y, i, name_of).text for y in points))
        for i in range(len(names))
    ]
    regions = [region.words if region else "" for region in (op.domain, op.kink, op.closed)]
    cells = [
        f"`{op.name}`",
        forward_formula(points[0], name_of).text,
        "; ".join(partials),
        *regions,
    ]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def page() -> str:
    return PAGE.format(rows="\n".join(row(op) for op in OPS.values() if "'" not in op.name))


if __name__ == "__main__":
    Path(__file__).with_name("ops.md").write_text(page(), "utf-8")
