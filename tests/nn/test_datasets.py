import numpy as np
import pytest

from chalkgrad.nn import datasets


def test_bit_patterns():
    assert [part.tolist() for part in datasets.xor()] == [
        [[0, 0], [0, 1], [1, 0], [1, 1]],
        [[0], [1], [1], [0]],
    ]
    X, Y = datasets.parity(5)
    assert len(np.unique(X, axis=0)) == 32 and (Y[:, 0] == X.sum(axis=1) % 2).all()
    X, Y = datasets.symmetry()
    assert (X.shape, Y.sum()) == ((64, 6), 8) and (X[:, ::-1] == X)[Y[:, 0] == 1].all()
    assert all((part == np.eye(8)).all() for part in datasets.encoder())


def test_family_trees():
    X, Y = datasets.family_trees()
    assert (X.shape, Y.shape, Y.sum()) == ((104, 36), (104, 24), 112)
    names = np.array(datasets.PEOPLE + datasets.RELATIONS)
    answers = {tuple(names[x == 1]): set(names[:24][y == 1]) for x, y in zip(X, Y, strict=True)}
    assert answers["Colin", "aunt"] == {"Jennifer", "Margaret"}
    assert answers["Sophia", "uncle"] == {"Emilio", "Tomaso"}
    assert answers["Charles", "niece"] == {"Charlotte"}
    assert answers["Victoria", "mother"] == {"Penelope"}
    assert answers["Gina", "husband"] == {"Emilio"}
    assert (Y[:52, :12] == Y[52:, 12:]).all()  # the two trees have one shape


def test_a_size_past_the_limit():
    with pytest.raises(ValueError, match="1 to 20"):
        datasets.parity(64)


def test_spirals():
    X, Y = datasets.spirals(noise=0)
    assert (X.shape, Y.shape, Y.sum()) == ((200, 2), (200, 1), 100)
    assert X[Y[:, 0] == 0] == pytest.approx(-X[Y[:, 0] == 1])  # one arm is the other, turned
    assert np.ptp(np.unwrap(np.arctan2(X[::2, 1], X[::2, 0]))) > 2 * np.pi
    assert (datasets.spirals()[0] - X).std() == pytest.approx(0.1, rel=0.15)
    assert (datasets.spirals()[0] == datasets.spirals()[0]).all()
