"""The stages of `check_engine`, from one op alone to whole graphs."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator

from . import op_causes
from .blame import Failure
from .op_causes import error_cause
from .operations import Operation
from .trials import Bench, Case, Trial
from .whole_graphs import BAD_ORDER, graph_failures

# The programs that surround the op under test, in order of preference, each with the op it needs.
_FEEDERS = {"{} * 2": "__mul__", "{} + 1": "__add__", "{} * c": "__mul__", "{} + c": "__add__"}
_SCALERS = {"{} * 3": "__mul__", "{} * c": "__mul__", "c - {}": "__sub__", "{} ** 2": "__pow__"}
_JOINERS = {"{} + {}": "__add__", "{} * {}": "__mul__"}
_LEAVES = (2.5, -2.5, 0.0, 0.123456789, 1000.5)
_POINTS_PER_STAGE = 6


class TrialSequence:
    """Puts one class through the stages, and collects its `failures` by method."""

    def __init__(self, bench: Bench, operations: list[Operation]) -> None:
        self.bench = bench
        self.operations = operations
        self.failures: dict[str, Failure] = {}
        self.uses: dict[str, set[str]] = {o.name: set() for o in operations}
        self.finished = False  # whether it got through the stages
        self.lacked_helpers = False  # whether a stage had no right op to build its programs with
        self._unreliable: set[str] = set()  # ops that fail even as the last step of a program
        self._leaf = Trial(Case("y = x", {"x": 1.0}), 1.0, {"x": 1.0})

    def run(self) -> None:
        for stage in (
            self._a_leaf,
            self._each_op_alone,
            self._equal_numbers,
            self._after_another_op,
            self._before_another_op,
            self._an_input_used_twice,
        ):
            stage()
            if not self.failures.keys() <= self.uses.keys():
                return  # the class as a whole is at fault, which would spoil every later stage
        self.finished = True
        self.failures |= graph_failures(self.bench, self.passed())

    def passed(self) -> list[Operation]:
        return [o for o in self.operations if o.name not in self.failures]

    # The stages.

    def _a_leaf(self) -> None:
        bench = self.bench
        misnamed = {}
        with bench.watching(Trial(self._leaf.case)):
            leaf = bench.cls(1.0)
            misnamed = op_causes.missing_name(leaf, bench.spelling)
            getattr(leaf, bench.spelling.backward)()
            bench.gradients_are_nodes = isinstance(getattr(leaf, bench.spelling.grad), bench.cls)
        bench.run(self._leaf)
        if misnamed:
            self.failures = {name: Failure(self._leaf, why) for name, why in misnamed.items()}
            return
        leaves = (Trial(Case("y = x", {"x": x}), x, {"x": 0.0}) for x in _LEAVES)
        if fresh := next((t for t in leaves if bench.run(t, then="pass").failed), None):
            cause = "should take one number, keep it in `.data`, and start `.grad` at 0"
            if fresh.value is not None and fresh.value_is_wrong:
                cause = "alters the number that it is given: keep it in `.data` as it is"
            self.failures["__init__"] = Failure(fresh, cause, then="pass")
        elif not self.operations:
            trial = self.bench.trials([Case.of("x + x", {"x": 1.0})])[0]
            self.failures["__add__"] = Failure(trial, "is missing, and so is every other op")

    def _each_op_alone(self) -> None:
        wrong_gradients = {}
        for operation in self.operations:
            name = operation.name
            cases = (form.case(xs) for form, xs in operation.samples())
            trials = self.bench.trials(cases)
            self.uses[name] = self._built_on(name, trials)
            if bad := next((t for t in trials if t.value_is_wrong), None):
                cause = op_causes.value_cause(operation, trials) if bad.value is not None else ""
                self.failures[name] = Failure(bad, cause or error_cause(name, bad))
            elif bad := next((t for t in trials if t.failed), None):
                cause = "" if bad.error else op_causes.gradient_cause(operation, trials)
                wrong_gradients[name] = Failure(bad, cause or error_cause(name, bad))
            # An op that only fails to wrap plain numbers can still carry other ops' tests.
            if any(t.failed and not (t.value is None and len(t.case.point) == 1) for t in trials):
                self._unreliable.add(name)
        for name, (trial, *_) in wrong_gradients.items():
            if "+=: 'NoneType'" in str(trial.error):
                self.failures["__init__"] = Failure(trial, "should start `.grad` at 0, not None")
                return
            if not self.uses[name] and op_causes.ran_again(trial, self._leaf):
                self.failures["backward"] = Failure(trial, BAD_ORDER)
                return
        if self._leaf.error:
            cause = error_cause("backward", self._leaf)
        elif self._leaf.failed:
            cause = "does not start by setting the root's own gradient to 1"
        else:
            cause = "does not apply each node's rule: add upstream × local to each input's gradient"
        self._record(wrong_gradients, cause, certain=self._leaf.failed)

    def _equal_numbers(self) -> None:
        """Nodes that hold equal numbers are still different nodes."""
        feed, join = self._helper(_FEEDERS), self._helper(_JOINERS)
        if feed and join:
            source = join.format(f"({feed.format('x')})", f"({feed.format('z')})")
            apart, equal = self.bench.trials(_case(source, {"x": 5.0, "z": z}) for z in (7.0, 5.0))
            has_own_eq = any("__eq__" in vars(base) for base in self.bench.cls.__mro__[:-1])
            if equal.failed and not apart.failed and has_own_eq:
                cause = "makes two nodes with equal data count as one, so `backward` skips one"
                self.failures["__eq__"] = Failure(equal, cause)

    def _after_another_op(self) -> None:
        """The pass must go on through an op to the node that feeds it."""
        if not (feed := self._helper(_FEEDERS)):
            return
        found: dict[str, Failure] = {}
        sometimes_lost: dict[str, Trial] = {}
        for operation in self.passed():
            samples = list(operation.samples())
            for form, leaf in itertools.product(operation.forms, "xz"):
                written = [
                    f.write(xs, **{leaf: feed.format(leaf)}) for f, xs in samples if f == form
                ]
                cases = [_case(*pair) for pair in written if leaf in pair[1]]
                trials = self.bench.trials(cases[: 2 * _POINTS_PER_STAGE])
                trials = [t for t in trials if abs(t.right_gradients[leaf]) > 1e-3]
                # Anything but a lost gradient is the feeder's doing, and a later stage finds it.
                lost = [t for t in trials if t.gradients.get(leaf) == 0]
                if lost and len(lost) < len(trials) and not self.uses[operation.name]:
                    sometimes_lost.setdefault(operation.name, lost[0])
                if lost:
                    cause = (
                        "cuts the graph: list each operand among the result's children, "
                        "and attach the rule to the result, not to an operand"
                    )
                    found.setdefault(operation.name, Failure(lost[0], cause))
        if len(sometimes_lost) > 1:  # at some points only, and so by the luck of the order
            self.failures["backward"] = Failure(next(iter(sometimes_lost.values())), BAD_ORDER)
            return
        self._unreliable |= found.keys()
        cause = "stops after the root, or runs the rules from the leaves up: go from the root down"
        self._record(found, cause, certain=len(self._independent()) > 1)

    def _before_another_op(self) -> None:
        """An op must multiply by the gradient that reaches it."""
        if not (scale := self._helper(_SCALERS)):
            return
        scalers = [scale, scale.replace("3", "-0.5")] if "3" in scale else [scale]

        def cases(operation: Operation) -> Iterator[Case]:
            for scaler, (expression, point) in itertools.product(scalers, _some(operation)):
                yield _case(scaler.format(expression), point)

        cause = "does not multiply its whole local derivative by the upstream gradient, `out.grad`"
        self._record(self._first_failures(cases, cause), cause.replace("its whole", "each"))

    def _an_input_used_twice(self) -> None:
        """An op must add to a gradient that is already there, and keep its uses apart."""
        if not (join := self._helper(_JOINERS)):
            return

        def reused(operation: Operation) -> Iterator[Case]:
            form = next((form for form in operation.forms if len(form.live) == 2), None)
            for x in (1, 3) if form and operation.name != "__pow__" else ():
                yield _case(*operation.forms[0].write((x, x), "xx"))
            for expression, point in _some(operation):
                yield from (_case(join.format(expression, leaf), point) for leaf in point)

        def twice(operation: Operation) -> Iterator[Case]:
            for form, names in itertools.product(operation.forms, ("uv", "xv")):
                left, point = form.write((2, 3))
                right, more = form.write((0.5, 4), names)
                yield _case(join.format(left, right), more | point)

        cause = "assigns its gradient where it should add: write `+=`, not `=`"
        vaguer = "mishandles an input that is used twice: each use should add its share, once"
        found = self._first_failures(reused, cause)
        for name, (trial, *_) in found.items():
            if not (trial.error or op_causes.looks_assigned(trial)):
                found[name] = Failure(trial, vaguer)
        self._record(found, cause.replace("its gradient", "each gradient"))
        if "backward" not in self.failures:
            cause = "mixes up two of its uses: keep what the rule needs with the result"
            self._record(self._first_failures(twice, cause), BAD_ORDER)

    # What the stages share.

    def _helper(self, templates: dict[str, str]) -> str | None:
        """The first template whose op is there, and which is right when it is given leaves."""
        for template, name in templates.items():
            if name in self.uses and not {name, *self.uses[name]} & self._unreliable:
                control = _case(template.format("x", "z"), {"x": 1.0, "z": 2.0})
                if not any(trial.failed for trial in self.bench.trials([control])):
                    return template
        self.lacked_helpers = True
        return None

    def _first_failures(
        self, cases: Callable[[Operation], Iterable[Case]], cause: str
    ) -> dict[str, Failure]:
        found = {}
        for operation in self.passed():
            if bad := next((t for t in self.bench.trials(cases(operation)) if t.failed), None):
                name = operation.name
                found[name] = Failure(bad, error_cause(name, bad) if bad.error else cause)
        return found

    def _independent(self) -> list[str]:
        return [o.name for o in self.passed() if not self.uses[o.name]]

    def _record(self, found: dict[str, Failure], cause: str, certain: bool = False) -> None:
        """If every op fails, and none has a rule of its own to be wrong, the pass is at fault."""
        names = self._independent()
        if len(names) > 3 and "__add__" in names and "__add__" not in found and not certain:
            names.remove("__add__")  # with slopes of 1, it survives some mistakes in the pass
        if names and all(name in found for name in names):
            rules = {frozenset(found[name].trial.backward_code) for name in names}
            if certain or (len(names) > 1 and len(rules) == 1):
                trial = found[names[0]].trial
                cause = error_cause("backward", trial) if trial.error else cause
                found = {"backward": Failure(trial, cause)}
        self.failures |= found

    def _built_on(self, name: str, trials: list[Trial]) -> set[str]:
        """The other ops that ran while this one did."""
        ran = set().union(*(t.forward_code for t in trials))
        cls = self.bench.cls
        methods = {other: inspect.unwrap(getattr(cls, other, len)) for other in self.uses}
        code = {other: getattr(method, "__code__", None) for other, method in methods.items()}
        called = {piece.co_name for piece in ran}
        called |= {m for m in map(op_causes.absent_method, trials) if not hasattr(cls, m)}
        called |= {other for other in code if code[other] in ran - {code[name]}}
        return (called & self.uses.keys()) - {name}


def _case(expression: str, point: dict[str, float]) -> Case:
    """Keeps the leaves that the expression names, and adds the helpers' `c` if it does."""
    names = compile(expression, "", "eval").co_names
    return Case.of(expression, {n: x for n, x in (point | {"c": 3.0}).items() if n in names})


def _some(operation: Operation) -> Iterator[tuple[str, dict[str, float]]]:
    for form in operation.forms:
        points = [xs for other, xs in operation.samples() if other == form]
        yield from (form.write(xs) for xs in points[: _POINTS_PER_STAGE + 2])
