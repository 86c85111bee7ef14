"""The small problems of Rumelhart, Hinton and Williams (1986), and two spirals.

Each function gives `X, Y`, which are float arrays with a row for each case.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from chalkgrad.engine.stand_ins.reals import as_float

from . import initialisers

if TYPE_CHECKING:
    from .notation import Floats

DataSet = tuple["Floats", "Floats"]

MOST_POINTS = 2**20
MOST_BITS = 20
MOST_UNITS = 4096

# Husband, wife, son, daughter. The second tree has the same shape as the first.
_FAMILIES = [
    ("Christopher", "Penelope", "Arthur", "Victoria"),
    ("Andrew", "Christine", "James", "Jennifer"),
    ("Arthur", "Margaret"),
    ("James", "Victoria", "Colin", "Charlotte"),
    ("Charles", "Jennifer"),
    ("Roberto", "Maria", "Emilio", "Lucia"),
    ("Pierro", "Francesca", "Marco", "Angela"),
    ("Emilio", "Gina"),
    ("Marco", "Lucia", "Alfonso", "Sophia"),
    ("Tomaso", "Angela"),
]
# The columns of family_trees(). Person i of the English tree matches person i + 12.
PEOPLE = (
    *("Christopher", "Penelope", "Andrew", "Christine"),
    *("Margaret", "Arthur", "Victoria", "James", "Jennifer", "Charles", "Colin", "Charlotte"),
    *("Roberto", "Maria", "Pierro", "Francesca"),
    *("Gina", "Emilio", "Lucia", "Marco", "Angela", "Tomaso", "Alfonso", "Sophia"),
)
RELATIONS = (
    *("father", "mother", "husband", "wife", "son", "daughter"),
    *("uncle", "aunt", "brother", "sister", "nephew", "niece"),
)


def xor() -> DataSet:
    """Two bits, and whether they differ.

    >>> xor()[1].ravel().tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    return parity(2)


def parity(bits: int = 4) -> DataSet:
    """Every pattern of bits, and whether an odd number of them are on."""
    patterns = _patterns(bits)
    return _arrays(patterns, [[sum(pattern) % 2] for pattern in patterns])


def symmetry(bits: int = 6) -> DataSet:
    """Every pattern of bits, and whether it reads the same in a mirror."""
    patterns = _patterns(bits)
    return _arrays(patterns, [[pattern == pattern[::-1]] for pattern in patterns])


def encoder(units: int = 8) -> DataSet:
    """Each pattern with one unit on is its own target, to be squeezed through a narrow layer."""
    everyone = range(_checked(units, "units", MOST_UNITS))
    patterns = [_marking(everyone, [unit]) for unit in everyone]
    return _arrays(patterns, patterns)


def spirals(points: int = 200, noise: float = 0.1, seed: initialisers.Seed = 0) -> DataSet:
    """Points on two interleaved spirals, labelled 0 and 1 by turns.

    Each arm makes over a turn, out to a radius of 3, and lies 1 from the other.
    `noise` is the standard deviation of what is added to each coordinate.
    """
    rng, spread = initialisers.generator(seed), as_float(noise, "noise")
    if not 0 <= spread < math.inf:
        raise ValueError(f"noise must be finite and not negative, but is {spread}")
    X, Y = [], []
    for point in range(_checked(points, "points", MOST_POINTS)):
        place, arm = divmod(point, 2)
        radius = 0.25 + 2.75 * place / max(1, (points - 1) // 2)
        angle = math.pi * (radius + arm)
        X.append([radius * wave(angle) + rng.gauss(0, spread) for wave in (math.cos, math.sin)])
        Y.append([arm])
    return _arrays(X, Y)


def family_trees() -> DataSet:
    """104 questions: a person (24 inputs) and a relation (12), and who answers to it (24 targets).

    `PEOPLE` and `RELATIONS` name the columns. Uncles and aunts include those by marriage.
    """
    X, Y = [], []
    for person, relation in itertools.product(PEOPLE, RELATIONS):
        if answers := _relatives(person, relation):
            X.append(_marking(PEOPLE, [person]) + _marking(RELATIONS, [relation]))
            Y.append(_marking(PEOPLE, answers))
    return _arrays(X, Y)


def _relatives(person: str, relation: str) -> list[str]:
    men = {man for family in _FAMILIES for man in family[::2]}
    pair, is_female = divmod(RELATIONS.index(relation), 2)

    def is_related(other: str) -> bool:
        return (
            other in _parents(person),
            _are_married(person, other),
            person in _parents(other),
            other in _uncles_and_aunts(person),
            other in _siblings(person),
            person in _uncles_and_aunts(other),
        )[pair]

    return [other for other in PEOPLE if (other not in men) == is_female and is_related(other)]


@functools.cache
def _parents(person: str) -> list[str]:
    return [parent for family in _FAMILIES if person in family[2:] for parent in family[:2]]


@functools.cache
def _siblings(person: str) -> list[str]:
    children = [child for family in _FAMILIES if person in family[2:] for child in family[2:]]
    return [child for child in children if child != person]


@functools.cache
def _are_married(one: str, other: str) -> bool:
    return any({one, other} == set(family[:2]) for family in _FAMILIES)


@functools.cache
def _uncles_and_aunts(person: str) -> list[str]:
    by_blood = [sibling for parent in _parents(person) for sibling in _siblings(parent)]
    return by_blood + [other for kin in by_blood for other in PEOPLE if _are_married(kin, other)]


def _patterns(bits: int) -> list[tuple[int, ...]]:
    return list(itertools.product((0, 1), repeat=_checked(bits, "bits", MOST_BITS)))


def _marking(everything: Iterable[object], chosen: Sequence[object]) -> list[bool]:
    return [thing in chosen for thing in everything]


def _checked(size: int, name: str, most: int) -> int:
    if not hasattr(size, "__index__") or not 1 <= size <= most:
        raise ValueError(f"{name} must be a whole number from 1 to {most}, not {size!r}")
    return size


def _arrays(X: Sequence[Sequence[float]], Y: Sequence[Sequence[float]]) -> DataSet:
    import numpy  # here, so that a program that needs no arrays starts quickly

    return numpy.array(X, dtype=float), numpy.array(Y, dtype=float)
