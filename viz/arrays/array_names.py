"""What to call each array, in a formula and in a line of NumPy."""

import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from chalkgrad.engine import Symbol
from chalkgrad.engine.ops.catalogue import NAMED
from chalkgrad.engine.symbol import Label

from .array_types import Array

_RESERVED = {"np", "softmax", "log_softmax", "logsumexp", *NAMED, *keyword.kwlist}


def count_repeats(arrays: Sequence[Array]) -> None:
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
        text = "".join(c if f"_{c}".isidentifier() else " " for c in text)
        name = base = re.sub(r"^(?=\d|$)", "v", "_".join(text.split()))
        if not base.isidentifier():
            name = base = "v"
        while not self._taken.isdisjoint([name, f"d{name}"]):
            self._repeats[base] += 1
            name = f"{base}_{self._repeats[base]}"
        self._taken |= {name, f"d{name}"}
        return name
