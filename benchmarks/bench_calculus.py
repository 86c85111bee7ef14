"""Gradients, Hessians and Jacobians, beside HIPS autograd and eager PyTorch."""

import autograd
import autograd.numpy as anp
import numpy as np
import torch

from chalkgrad.engine import Value, exp, grad, hessian, jacobian, sin, total

from .harness import duration, race, table

POINT = [0.3 + 0.1 * i for i in range(10)]


def rosenbrock(x):
    return total(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in zip(x, x[1:], strict=False))  # noqa: RUF007


def rosenbrock_on_arrays(x, library):
    return library.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def recurrence(x, sin=sin, exp=exp):
    """Each step needs the one before, so arrays cannot shorten it."""
    state = x[0]
    for term in x[1:]:
        state = sin(state * term) + exp(-term) * state
    return state


FUNCTIONS = {
    "Rosenbrock (the peers use whole arrays)": (rosenbrock, rosenbrock_on_arrays),
    "a recurrence": (recurrence, lambda x, library: recurrence(x, library.sin, library.exp)),
}


def rivals(ours, theirs, order):
    """Each peer in every form that it offers, named peer/form."""

    def chalkgrad():
        xs = [Value(x) for x in POINT]
        return (grad, hessian)[order - 1](ours(xs), xs)

    def by_torch(x):
        return theirs(x, torch)

    array, tensor = np.array(POINT), torch.tensor(POINT, dtype=torch.float64, requires_grad=True)
    by_autograd = (autograd.grad, autograd.hessian)[order - 1](lambda x: theirs(x, anp))
    forms = {"chalkgrad": chalkgrad, "autograd": lambda: by_autograd(array)}
    if order == 1:
        return forms | {"PyTorch": lambda: torch.autograd.grad(by_torch(tensor), tensor)[0]}
    functional, transformed = torch.autograd.functional.hessian, torch.func.hessian(by_torch)
    return forms | {
        "PyTorch/loop": lambda: functional(by_torch, tensor),
        "PyTorch/vectorised": lambda: functional(by_torch, tensor, vectorize=True),
        "PyTorch/func": lambda: transformed(tensor.detach()),
    }


def against_peers():
    for name, (ours, theirs) in FUNCTIONS.items():
        for order, kind in enumerate(("gradient", "Hessian"), 1):
            forms = rivals(ours, theirs, order)
            for form in forms.values():
                np.testing.assert_allclose(form(), forms["chalkgrad"](), rtol=1e-10, atol=1e-12)
            times = race(forms)
            cells = []
            for peer in ("autograd", "PyTorch"):
                best = min(time for form, time in times.items() if form.startswith(peer))
                cells.append(f"{duration(best)} ({best / times['chalkgrad']:.1f}×)")
            yield f"{kind} of {name}", duration(times["chalkgrad"]), *cells


def jacobian_cost(count):
    p = [Value(0.5 + 0.1 * i) for i in range(8)]

    def residuals():
        return [
            p[0] * exp(-p[1] * t) + p[2] * sin(p[3] * t + p[4]) + p[5] / (1 + p[6] * t) + p[7] - 1
            for t in np.linspace(0, 5, count).tolist()
        ]

    ys = residuals()
    np.testing.assert_allclose(jacobian(ys, p)[-1], grad(ys[-1], p), rtol=1e-12)
    times = race({"build": residuals, "jacobian": lambda: jacobian(ys, p)})
    ratio = f"{times['jacobian'] / times['build']:.1f}×"
    return f"{count:,}", duration(times["build"]), duration(times["jacobian"]), ratio


if __name__ == "__main__":
    header = ["Ten variables, graph included", "chalkgrad", "autograd", "PyTorch"]
    table("Gradient and Hessian", header, against_peers())
    header = ["Residuals", "Building their graph", "`jacobian`", "Ratio"]
    table("Jacobian in 8 parameters", header, map(jacobian_cost, (1000, 10_000)))
