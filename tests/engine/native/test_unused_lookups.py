"""Machine code leaves out what nothing uses, but a bad index is an error all the same."""

import numpy as np
import pytest

from chalkgrad.engine import jit, lookup, tanh
from chalkgrad.nn import SGD, Embedding, Module, fit

X = np.array([[0, 1], [2, 0], [1, 1], [1, 2], [0, 3], [2, 2]])


class Forgetful(Module):
    def __init__(self):
        self.table = Embedding(3, 2, seed=0)

    def __call__(self, x):
        first = [tanh(entry) for entry in self.table(x[0])]
        lookup([entry * entry for entry in first] + [1.0], x[1] * 1)
        return first


@pytest.mark.parametrize("batch_size", [1, 3])
def test_fit_stops_at_the_same_step_on_both_paths(batch_size):
    found = []
    for native in (False, True):
        model = Forgetful()
        choices = {"batch_size": batch_size, "shuffle": False, "native": native}
        with pytest.raises(IndexError, match=r"row 4: .* not 3"):
            fit(model, X, X / 3, optimizer=SGD(model.parameters(), 0.1), epochs=1, **choices)
        found.append([p.data for p in model.parameters()])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-12)


def test_predict_and_jit():
    with pytest.raises(IndexError, match="row 4"):
        Forgetful().predict(X, native=True)
    second = jit(lambda i, x: [lookup([1, 2], i), 2 * x][1])
    assert second.value_and_grad(1, 3)[0] == 6
    for index in (2, np.nan):
        with pytest.raises(IndexError, match=f"not {index}"):
            second(index, 3)


def test_a_remainder_as_an_index_is_refused_with_advice_that_works():
    table = Embedding(3, 2, seed=0)
    with pytest.raises(TypeError, match=r"uses // or % on an input .* as a column of X"):
        fit(
            lambda x: table(x[1] % 3),
            X,
            X,
            optimizer=SGD(table.parameters(), 0.1),
            steps=1,
            native=True,
        )
