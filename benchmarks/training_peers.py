"""One training job, written for each peer in that peer's best form.

Each trainer takes the rows of every batch, made ready off the clock, and gives the steps' losses.
"""

import os
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import micrograd.nn
import numpy as np
import torch
import torch.nn.functional as F

from chalkgrad import nn

jax.config.update("jax_enable_x64", True)

# XLA can turn a whole loop into one kernel, but by default only does so for the very smallest.
# Raising its threshold makes online training several times faster. Set XLA_FLAGS="" to compare.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
)
CORES = torch.get_num_threads()


@dataclass
class Job:
    sizes: list[int]
    activation: str
    loss: str
    examples: int
    batch_size: int | None
    steps: int  # in one timed call
    lr: float
    momentum: float = 0.0
    adam: bool = False
    output: str | None = None

    def __post_init__(self):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(self.examples, self.sizes[0]))
        scores = np.sin(self.X @ rng.normal(size=(self.sizes[0], self.sizes[-1])))
        self.Y = {
            "half_squared_error": scores**2,
            "cross_entropy": scores.argmax(axis=1),
            "binary_cross_entropy": (scores > 0) * 1.0,
            "hinge": np.sign(scores),
        }[self.loss]

    def __str__(self):
        rule = "Adam" if self.adam else "momentum" if self.momentum else "SGD"
        net, batch = "-".join(map(str, self.sizes)), self.batch_size or self.examples
        return f"{net} {self.activation}, {self.loss}, {rule}, batch {batch}"

    def net(self):
        kinds = {"activation": self.activation, "output": self.output}
        return nn.MLP(self.sizes[0], self.sizes[1:], **kinds, init=nn.xavier(), seed=0)

    def optimizer(self, parameters):
        if self.adam:
            return nn.Adam(parameters, self.lr)
        return nn.SGD(parameters, self.lr, self.momentum)

    def matrices(self):
        return [
            (
                np.array([[w.data for w in neuron.w] for neuron in layer.neurons]).T.copy(),
                np.array([neuron.b.data for neuron in layer.neurons]),
            )
            for layer in self.net().layers
        ]

    def forward(self, layers, x, function_named):
        for place, (w, b) in enumerate(layers, 1):
            name = self.output if place == len(layers) else self.activation
            x = function_named(name)(x @ w + b) if name else x @ w + b
        return x


def in_jax(job, rows):
    start, X, Y, rows = jax.device_put((job.matrices(), job.X, job.Y, rows))
    special = {"gelu": lambda z: jax.nn.gelu(z, approximate=False)}
    losses = {
        "half_squared_error": lambda z, y: 0.5 * (z - y) ** 2,
        "cross_entropy": lambda z, y: -jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1]),
        "binary_cross_entropy": lambda z, y: jax.nn.softplus(z) - y * z,
        "hinge": lambda z, y: jax.nn.relu(1 - y * z),
    }

    def cost(layers, x, y):
        z = job.forward(layers, x, lambda name: special.get(name) or getattr(jax.nn, name))
        return losses[job.loss](z, y).sum() / len(x)

    def train(layers, X, Y, rows):
        def step(state, batch):
            layers, mean, square, t = state
            x, y = (X[batch], Y[batch]) if job.batch_size else (X, Y)
            loss, gradient = jax.value_and_grad(cost)(layers, x, y)
            each = jax.tree.map
            if job.adam:
                mean = each(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
                square = each(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
                rate, scale = job.lr / (1 - 0.9**t), 1 / (1 - 0.999**t)
                move = each(lambda m, s: -rate * m / (jnp.sqrt(s * scale) + 1e-8), mean, square)
            elif job.momentum:
                move = mean = each(lambda v, g: job.momentum * v - job.lr * g, mean, gradient)
            else:
                move = each(lambda g: -job.lr * g, gradient)
            return (each(jnp.add, layers, move), mean, square, t + 1), loss

        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros, 1.0), rows)

    compiled = jax.jit(train)
    return lambda: jax.block_until_ready(compiled(start, X, Y, rows))[1]


def in_torch(job, rows):
    start, X, Y, rows = job.matrices(), *map(torch.from_numpy, (job.X, job.Y, rows))
    loss = {
        "half_squared_error": lambda z, y, reduction: 0.5 * F.mse_loss(z, y, reduction=reduction),
        "cross_entropy": F.cross_entropy,
        "binary_cross_entropy": F.binary_cross_entropy_with_logits,
        "hinge": lambda z, y, reduction: F.relu(1 - y * z).sum(),
    }[job.loss]

    def train():
        torch.set_num_threads(CORES if job.sizes[0] > 100 else 1)  # threads slow a small net down
        layers = [[torch.tensor(part, requires_grad=True) for part in layer] for layer in start]
        flat = [part for layer in layers for part in layer]
        if job.adam:
            optimizer = torch.optim.Adam(flat, job.lr, fused=True)
        else:
            optimizer = torch.optim.SGD(flat, job.lr, job.momentum, fused=True)
        losses = []
        for batch in rows:
            x, y = (X[batch], Y[batch]) if job.batch_size else (X, Y)
            cost = loss(job.forward(layers, x, vars(F).get), y, reduction="sum") / len(x)
            optimizer.zero_grad()
            cost.backward()
            optimizer.step()
            losses.append(cost.item())
        return losses

    return train


def in_micrograd(job, rows):
    """It has ReLU and nothing else, so it runs the moons network alone."""
    start = [p.data for p in job.net().parameters()]
    net = micrograd.nn.MLP(job.sizes[0], job.sizes[1:])

    def train():
        for p, number in zip(net.parameters(), start, strict=True):
            p.data = number
        losses = []
        for batch in rows:
            pairs = zip(job.X[batch].tolist(), job.Y[batch].tolist(), strict=True)
            cost = sum((1 - y * net(x)).relu() for x, [y] in pairs) / len(batch)
            net.zero_grad()
            cost.backward()
            for p in net.parameters():
                p.data -= job.lr * p.grad
            losses.append(cost.data)
        return losses

    return train
