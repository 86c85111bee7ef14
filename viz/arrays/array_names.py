"""What to call each array, in a formula and in a line of NumPy."""

import itertools
import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from chalkgrad.engine import Symbol
from chalkgrad.engine.ops.catalogue import NAMED
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM
from chalkgrad.engine.ops.long_softmax import SOFTMAX_SHARE
from chalkgrad.engine.symbol import Label

from .array_types import Array

_OTHER_LETTERS = {"x": "u", "X": "U", "y": "t", "c": "k"}  # for data, if the usual one is taken
_RESERVED = {"np", "softmax", "log_softmax", "logsumexp", *NAMED, *keyword.kwlist}


class Letters:
    """Names for the arrays that have none. The root, the leaves and the data get theirs at once."""

    def __init__(self, arrays: Sequence[Array], root: Array, taken: set[str]) -> None:
        self._taken = taken | {str(getattr(array.name, "name", array.name)) for array in arrays}
        self._spares = (
            Symbol("v", n) for n in itertools.count(1) if not {f"v{n}", f"v_{n}"} & self._taken
        )
        is_network = any(table.op is WEIGHTED_SUM for array in arrays for table in array.tables)
        root.name = root.name or self._free("C" if is_network else "f")
        for array in arrays:
            if array.is_leaf and not array.name:
                array.name = self._free(array.role, _OTHER_LETTERS.get(array.role, ""))
        _count_repeats(arrays)
        self._runs: dict[Array, tuple[object, int | None]] = {}
        self._letters: dict[object, Symbol] = {}

    def _free(self, *letters: str) -> Label:
        return next((x for x in letters if x and x not in self._taken), None) or next(self._spares)

    def expect(self, results: Sequence[Array], zs: set[Array]) -> None:
        """The results of one expression share a letter, with a count for each time that it ran."""
        runs: defaultdict[object, list[Array]] = defaultdict(list)
        for array in results:
            op = array.tables[0].op if array.tables else None
            array.role = "z" if array in zs else "p" if op is SOFTMAX_SHARE else ""
            runs[(array.source, op) if array.source else array.role or array].append(array)
        for key, same in runs.items():
            self._runs |= {x: (key, count if same[1:] else None) for count, x in enumerate(same, 1)}

    def give(self, array: Array) -> Symbol:
        key, count = self._runs[array]
        if key not in self._letters:
            letter = self._free(array.role)
            self._letters[key] = letter if isinstance(letter, Symbol) else Symbol(letter)
            self._taken.add(array.role)
        return self._letters[key]._replace(sup=count)


def _count_repeats(arrays: Sequence[Array]) -> None:
    """A name that several arrays have is counted: h^(1), h^(2), and h^(0) for a starting state."""
    by_name: defaultdict[tuple[str, str], list[Array]] = defaultdict(list)
    below_root: defaultdict[Array, int] = defaultdict(int)  # with no trace, this tells the time
    for array in reversed(arrays):
        for x in array.inputs:
            below_root[x] = max(below_root[x], below_root[array] + 1)
    for array in arrays:
        by_name[str(array.name), array.selection].append(array)
    for (name, _), same in by_name.items():
        same.sort(key=lambda array: (not array.is_leaf, array.made_at, -below_root[array]))
        is_state = len(same) > 1 and same[0].is_leaf and not same[1].is_leaf
        for count, array in enumerate(same if name and same[1:] else (), 0 if is_state else 1):
            old = array.name if isinstance(array.name, Symbol) else Symbol(array.name)
            array.name = old._replace(sup=count if old.sup is None else f"{old.sup}, {count}")
    for array in arrays:
        if array.selection and isinstance(array.name, Symbol):
            array.name = array.name._replace(name=array.name.name + array.selection)
        elif array.selection:
            array.name = f"{array.name}{array.selection}"


class Identifiers:
    """Python names, all different, and each with its gradient's name `d...` free too."""

    def __init__(self) -> None:
        self._taken = set(_RESERVED)
        self._repeats: defaultdict[str, int] = defaultdict(int)

    def new(self, label: Label) -> str:
        """
        >>> names = Identifiers()
        >>> [names.new(x) for x in ("p['W']", Symbol("z", None, 2), "z2", "lambda")]
        ['p_W', 'z2', 'z2_1', 'lambda_1']
        """
        if isinstance(label, Symbol):
            scripts = "_".join(str(x) for x in label[1:] if x is not None)
            label = label.name + "_" * (not label.name[-1:].isalpha()) + scripts
        text = unicodedata.normalize("NFKC", label[:64])
        text = re.sub(r"\*\* 2\b", "squared", text)
        text = "".join(c if f"_{c}".isidentifier() else " " for c in text)
        name = base = re.sub(r"^(?=\d|$)", "v", "_".join(text.split()))
        if not base.isidentifier():
            name = base = "v"
        while not self._taken.isdisjoint([name, f"d{name}"]):
            self._repeats[base] += 1
            name = f"{base}_{self._repeats[base]}"
        self._taken |= {name, f"d{name}"}
        return name
