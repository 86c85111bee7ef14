"""The paper's results. Long runs magnify rounding, so they are judged over many seeds."""

import numpy as np
import pytest
from experiments_1986 import SEEDS, learn_families, learn_symmetry, solves_symmetry, symmetry_net

from chalkgrad.nn import datasets, half_squared_error


def test_the_papers_symmetry_weights_give_its_outputs():
    net = symmetry_net(seed=0)
    published = [
        *(14.2, -3.6, 7.2, -7.2, 3.6, -14.2, -1.1),
        *(-14.2, 3.6, -7.1, 7.1, -3.6, 14.2, -1.1),
        *(-8.8, -8.8, 6.4),
    ]
    for parameter, number in zip(net.parameters(), published, strict=True):
        parameter.data = number
    X, Y = datasets.symmetry()
    outputs = net.predict(X)
    assert outputs[Y == 1] == pytest.approx([0.881276886495544] * 8, rel=1e-12)
    assert outputs[Y == 0].max() == pytest.approx(0.156342987184126, rel=1e-12)
    error = sum(half_squared_error(net(x), y) for x, y in zip(X, Y, strict=True))
    assert error.data == pytest.approx(0.346404868300853, rel=1e-12)


@pytest.mark.parametrize(("lr", "sweeps", "at_least"), [(0.1, 10_000, 10), (0.05, 3000, 19)])
def test_symmetry_is_learned_with_opposite_weights_on_mirrored_inputs(lr, sweeps, at_least):
    solved = list(filter(solves_symmetry, (learn_symmetry(seed, lr, sweeps) for seed in SEEDS)))
    assert len(solved) >= at_least
    for net in solved:
        weights = np.array([[w.data for w in unit.w] for unit in net.layers[0].neurons])
        assert np.abs(weights + weights[:, ::-1]).max() < 0.1 * np.abs(weights).max()


def test_family_trees_are_learned_and_carry_over_to_new_questions():
    trained, held_out = zip(*map(learn_families, SEEDS), strict=True)
    assert trained.count(100) >= 14
    assert sum(held_out) >= 0.35 * 4 * len(SEEDS)
