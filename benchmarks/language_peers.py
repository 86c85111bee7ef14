"""The language models in JAX's best form: whole arrays, and the whole run inside one `jit`."""

import os

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
# As in training_peers.py. This threshold was the best for these models.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=100000000"
)


def transformer(weights, tokens, heads=4):
    embedded, positions, query, key, value, mix, up, down, out = weights
    batch, length = tokens.shape

    def norm(x):
        return x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    x = norm(embedded[tokens] + positions).reshape(batch * length, -1)
    together = norm(x) @ jnp.hstack([query, key, value])
    q, k, v = together.reshape(batch, length, 3, heads, -1).transpose(2, 0, 3, 1, 4)
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    shares = jax.nn.softmax(jnp.where(np.tri(length, dtype=bool), scores, -jnp.inf))
    x += (shares @ v).swapaxes(1, 2).reshape(x.shape) @ mix
    x += jax.nn.relu(norm(x) @ up) @ down
    return (x @ out).reshape(batch, length, -1)


def embedding_mlp(weights, tokens):
    embedded, hidden, hidden_bias, out, out_bias = weights
    x = embedded[tokens].reshape(len(tokens), -1)
    return jnp.tanh(x @ hidden + hidden_bias) @ out + out_bias


def lstm(weights, tokens):
    embedded, from_input, from_state, bias, out, out_bias = weights

    def step(state, given):
        enter, forget, show, new = jnp.split(given + state[0] @ from_state, 4, axis=1)
        c = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(new)
        h = jax.nn.sigmoid(show) * jnp.tanh(c)
        return (h, c), h

    zeros = jnp.zeros((len(tokens), len(from_state)))
    given = jax.nn.one_hot(tokens.T, len(embedded)) @ embedded  # quicker here than indexing
    _, states = jax.lax.scan(step, (zeros, zeros), given @ from_input + bias)
    return (states @ out + out_bias).swapaxes(0, 1)


def in_jax(model, start, X, Y, rows, lr):
    """A function that gives the steps' losses, under Adam with a rate that falls to 0."""

    def cost(weights, x, y):
        logits = model(weights, x)
        return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, logits.shape[-1])).sum() / y.size

    def train(weights, X, Y, rows):
        def step(state, batch):
            weights, mean, square, t = state
            loss, gradient = jax.value_and_grad(cost)(weights, X[batch], Y[batch])
            each = jax.tree.map
            mean = each(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = each(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
            rate, scale = lr * (1 - (t - 1) / len(rows)) / (1 - 0.9**t), 1 / (1 - 0.999**t)
            move = each(lambda m, s: -rate * m / (jnp.sqrt(s * scale) + 1e-8), mean, square)
            return (each(jnp.add, weights, move), mean, square, t + 1), loss

        zeros = jax.tree.map(jnp.zeros_like, weights)
        return jax.lax.scan(step, (weights, zeros, zeros, 1.0), rows)

    given, compiled = jax.device_put((start, X, Y, rows)), jax.jit(train)
    return lambda: jax.block_until_ready(compiled(*given))[1]
