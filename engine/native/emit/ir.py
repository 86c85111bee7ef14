"""A small writer of LLVM's intermediate language, as text."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator

Integer = int | str  # a constant, or the name of a register

_LONGEST_OPTIMISED = 6000  # lines. Beyond this, allocating registers well takes quadratic time
_LONGEST_INLINED = 4000  # lines, in the whole module


class Module:
    """Functions that come out the same are kept once, whichever stage they were written for."""

    def __init__(self, in_one_piece: bool) -> None:
        self.names: dict[tuple[str, str, str, str], str] = {}
        self.declarations: dict[str, None] = {}
        self.in_one_piece = (
            in_one_piece  # calls are to be inlined, so that results stay in registers
        )

    def table(self, integers: Iterable[int]) -> str:
        """Integers that LLVM can see, and so can write into inlined code."""
        name, entries = f"@table{len(self.declarations)}", [f"i64 {i}" for i in integers]
        text = f"{name} = private constant [{len(entries)} x i64] [{', '.join(entries)}]"
        self.declarations[text] = None
        return name

    def sources(self) -> tuple[str, str]:
        """The text to optimise, and apart from it any kernels that are too long for that."""
        short, long = [*self.declarations], []
        lines = sum(body.count("\n") for *_, body in self.names)
        for (given_name, returns, parameters, body), name in self.names.items():
            head = f"{returns} {name}({parameters}) nounwind"
            if body.count("\n") > _LONGEST_OPTIMISED and "call void @" not in body:
                short.append(f"declare {head}")
                long.append(f"define {head} {{\n{body}\n}}")
            elif self.in_one_piece and lines < _LONGEST_INLINED:
                linkage = "" if given_name else "internal"
                short.append(f"define {linkage} {head} alwaysinline {{\n{body}\n}}")
            else:
                short.append(f"define {head} {{\n{body}\n}}")
        return "\n".join(short), "\n".join([*self.declarations, *long]) if long else ""


class Function:
    def __init__(self, module: Module, parameters: str, returns: str = "void") -> None:
        self.module, self.parameters, self.returns = module, parameters, returns
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._known: dict[str, str] = {}

    def finish(self, name: str = "") -> str:
        """Add it to the module, and give its name there. Python can call those that it names."""
        end, names = ["ret void"] if self.returns == "void" else [], self.module.names
        key = name, self.returns, self.parameters, "\n".join(self._variables + self._lines + end)
        return names.setdefault(key, f"@{name or f'kernel{len(names)}'}")

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def get(self, instruction: str) -> str:
        """The register for an instruction whose result depends on when it runs, like a load."""
        register = f"%r{len(self._lines)}"
        self._lines.append(f"{register} = {instruction}")
        return register

    def compute(self, instruction: str) -> str:
        """The register for a pure instruction. Asking twice computes it once."""
        if instruction not in self._known:
            self._known[instruction] = self.get(instruction)
        return self._known[instruction]

    def external(
        self, returns: str, name: str, *arguments: tuple[str, str], flags: str = ""
    ) -> str:
        """Call a pure function of LLVM or of the C library. An argument is (type, register)."""
        types = ", ".join(kind for kind, _ in arguments)
        self.module.declarations[f"declare {returns} @{name}({types}) nounwind"] = None
        listed = ", ".join(map(" ".join, arguments))
        return self.compute(f"call {flags} {returns} @{name}({listed})")

    def mark(self) -> int:
        return len(self._lines)

    def registers_since(self, mark: int) -> set[str]:
        return set(re.findall(r"%\w+", " ".join(self._lines[mark:])))

    def variable(self, kind: str) -> str:
        """A place to load from and store to, which LLVM will turn into a register."""
        name = f"%v{len(self._variables)}"
        self._variables.append(f"{name} = alloca {kind}")
        return name

    def integer(self, operation: str, a: Integer, b: Integer) -> str:
        return self.compute(f"{operation} i64 {a}, {b}")

    def smaller(self, a: Integer, b: Integer) -> str:
        return self.external("i64", "llvm.smin.i64", ("i64", str(a)), ("i64", str(b)))

    @contextlib.contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = f"when{len(self._lines)}"
        self.do(f"br i1 {condition}, label %{label}, label %{label}.end\n{label}:")
        with self._scope():
            yield
        self.do(f"br label %{label}.end\n{label}.end:")

    @contextlib.contextmanager
    def loop(self, stop: Integer, step: int = 1) -> Iterator[Integer]:
        """`for index in range(0, stop, step)`, where that range is not empty."""
        if isinstance(stop, int) and stop <= step:
            yield 0
            return
        label, counter = f"loop{len(self._lines)}", self.variable("i64")
        self.do(f"store i64 0, ptr {counter}\nbr label %{label}\n{label}:")
        with self._scope():
            index = self.get(f"load i64, ptr {counter}")
            yield index
            following = self.integer("add nuw nsw", index, step)
            self.do(f"store i64 {following}, ptr {counter}")
            again = self.integer("icmp slt", following, stop)
        self.do(f"br i1 {again}, label %{label}, label %{label}.end\n{label}.end:")

    @contextlib.contextmanager
    def repeat_while(self, condition: Callable[[], str]) -> Iterator[None]:
        label = f"while{len(self._lines)}"
        self.do(f"br label %{label}\n{label}:")
        with self.when(condition()):
            yield
            self.leave(f"br label %{label}")

    def cases(self, number: str, count: int) -> Iterator[int]:
        """`match number`, which is in range(count). Gives each case in turn, to be filled."""
        label = f"case{len(self._lines)}"
        targets = " ".join(f"i64 {case}, label %{label}.{case}" for case in range(1, count))
        self.do(f"switch i64 {number}, label %{label}.0 [{targets}]")
        for case in range(count):
            self.do(f"{label}.{case}:")
            with self._scope():
                yield case
            self.do(f"br label %{label}.end")
        self.do(f"{label}.end:")

    def leave(self, jump: str) -> None:
        """Jump or return from the middle of a block."""
        self.do(f"{jump}\nunreached{len(self._lines)}:")

    def blocks(self, count: int, size: int) -> Iterator[tuple[Integer, int]]:
        """(start, length): once inside a loop over the whole blocks, and once for what is left."""
        whole = count - count % size
        if whole:
            with self.loop(whole, size) as start:
                yield start, size
        if whole < count:
            yield whole, count - whole

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        known = len(self._known)
        yield
        while len(self._known) > known:
            self._known.popitem()
