"""What went wrong in a run that stalled or grew, if anything did, and what to try."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from chalkgrad.engine import Value, total
from chalkgrad.engine.graph.view import nodes_under, record_of

from .batches import Schedule
from .eager_steps import EagerSteps
from .examples import Examples
from .history import History, RunFinding
from .specimens import Specimen
from .verdict import Trend, best_constant, share_of_a_constants_loss, trend_of

# Rough costs, in the time that eager training takes for one edge of one example's graph.
_LOOK, _DIAGNOSE = 6, 30
_NATIVE_START, _NATIVE_SPEED = 800_000, 10_000
_ALWAYS_AFFORDABLE = 10_000

_LARGE, _SMALL = 30, 1e-3  # scales that a plain rate cannot bear
_HEALTHY, _USELESS = 0.4, 0.98  # shares of a constant model's loss


@np.errstate(all="ignore")
def examine(
    eager: EagerSteps, schedule: Schedule, history: History, curve: Sequence[float]
) -> list[RunFinding]:
    """Nothing for a healthy run, nor for one that may just need more time."""
    trend = trend_of(curve, history.steps, whole_batches=schedule.batch_size is None)
    if trend is None:
        return []
    is_under_way = trend.may_be_falling and not trend.grew
    baseline = best_constant(eager)
    if baseline and trend.end < (_USELESS if is_under_way else _HEALTHY) * baseline:
        return []

    affordable = _affordable(eager, history, history.steps * schedule.largest_batch)
    if is_under_way:  # all is well, unless a bias is the only thing that still moves
        glance = _sample(eager, history, min(affordable // _LOOK, 3))
        if len(_answered_alike(glance, eager.Y)) < max(2, len(glance)):
            return []
    sample = _sample(eager, history, affordable // _LOOK)
    alike = _answered_alike(sample, eager.Y)
    is_constant = len(alike) == len(sample) > 1

    if baseline is None:
        share = share_of_a_constants_loss(eager, sample)
    else:
        share = min(trend.end + 2 * trend.noise, 1.09 * trend.end) / baseline if baseline else None
    # An optimiser that carries on, or one of ours, is flat only when there is nothing left to gain.
    is_new = not history.chosen and history.steps == eager.optimizer.step_count
    is_flat = is_new and not (trend.fell or is_under_way) and trend.end > 1e-3
    if is_constant and _ignores_its_input(sample):  # it was built to, as when a mean is fitted
        alike, useless = [], trend.grew or (not trend.fell and (share or 0) > 1.2)
    elif share is None:  # with nothing to hold it against, only the loss itself can tell
        useless = trend.grew or is_flat or (is_constant and _are_confused(alike, sample, eager.Y))
    elif share < _HEALTHY:
        return []
    else:
        is_blind = is_constant and (share > 0.8 or baseline is None)
        useless = is_blind or (share > (0.75 if is_flat else _USELESS) and not is_under_way)
    if not (useless or (share and not is_under_way and _are_confused(alike, sample, eager.Y))):
        return []

    return [
        *_about_the_outputs(alike, sample),
        _about_the_loss(eager, trend, baseline),
        *(_diagnosed(sample[: max(4, affordable // _DIAGNOSE)]) if affordable >= _DIAGNOSE else ()),
        *scale_findings(eager, sample),
    ]


def _affordable(eager: EagerSteps, history: History, examples: int) -> int:
    """A tenth of the run, in eager examples. It is reckoned, not timed, so that it repeats."""
    edges = eager.specimens.edges or 2 * len(eager.parameters)
    work = examples * edges
    if history.path == "native":
        has_compiled = eager.is_inspected  # a recording that is reused runs no example eagerly
        work = work // _NATIVE_SPEED + _NATIVE_START * has_compiled
    return max(work // 10, _ALWAYS_AFFORDABLE) // edges


def _sample(eager: EagerSteps, history: History, count: int) -> list[Specimen]:
    """The trained model's graphs for some different rows."""
    if count < 2:  # there would be nothing to compare
        return []
    sample: dict[str, Specimen] = {}
    with contextlib.suppress(ArithmeticError, ValueError):  # the last step may have gone too far
        if history.path == "native":  # then the model is known to keep no state
            for row in eager.specimens.places[:count]:
                outputs = eager.model(x := eager.X.example(row))
                cost = eager.cost_of(outputs, eager.Y.example(row))
                sample[repr(x)] = Specimen.of(row, outputs, cost)
        else:
            kept = list(eager.specimens.kept)
            for old in kept[:: -(-len(kept) // count)] if kept else []:
                sample[repr(eager.X.example(old.row))] = old.at(eager.parameters)
    return list(sample.values())


def _answered_alike(sample: list[Specimen], Y: Examples) -> list[Specimen]:
    """The largest group of rows with the same outputs, to a thousandth of the targets' spread."""
    if len(sample) < 2 or not all(each.outputs for each in sample):
        return []
    width = min(len(each.outputs) for each in sample)
    outputs = np.array([[output.data for output in each.outputs[:width]] for each in sample])
    others = range(0, len(Y), 1 + len(Y) // 64) if Y.whole is not None else ()
    targets = Y.numbers([*(each.row for each in sample), *others])
    same = abs(outputs[:, None] - outputs).max(axis=2) <= 1e-3 * min(targets.std(), 1e3)
    return [each for each, is_in in zip(sample, max(same, key=sum), strict=True) if is_in]


def _ignores_its_input(sample: list[Specimen]) -> bool:
    """Whether the outputs of different rows were computed from the very same numbers."""
    first, *others = (
        [record_of(node)[2:] for node in nodes_under(each.outputs)] for each in sample[:4]
    )
    return all(other == first for other in others)


def _are_confused(alike: list[Specimen], sample: list[Specimen], Y: Examples) -> bool:
    """Whether most rows share an answer that cannot suit them all, and the loss comes from that."""
    of_alike, of_all = (sum(abs(each.cost.data) for each in rows) for rows in (alike, sample))
    return (
        2 * len(alike) >= len(sample)
        and len({repr(Y.example(each.row)) for each in alike}) > 1
        and of_alike > 0.9 * of_all > 1e-3
    )


def _about_the_outputs(alike: list[Specimen], sample: list[Specimen]) -> Iterator[RunFinding]:
    if len(alike) > 1 and 2 * len(alike) >= len(sample):
        numbers = [f"{output.data:.4g}" for output in alike[0].outputs]
        answer = ", ".join(numbers[:4] + ["..."] * (len(numbers) > 4))
        which = "every row" if len(alike) == len(sample) else f"{len(alike)} rows"
        message = (
            f"The model gives one output ({answer}) for {which} of the {len(sample)} looked at, so "
            "it cannot tell them apart. Try another seed, more hidden units, or tanh for relu."
        )
        yield RunFinding("constant", message)


def _about_the_loss(eager: EagerSteps, trend: Trend, baseline: float | None) -> RunFinding:
    numbers = f"from {trend.start:.4g} to {trend.end:.4g} an example"
    beside = f" One answer for every row could score {baseline:.4g}." if baseline else ""
    if trend.grew:
        kind, what, advice = "grown", f"grew, {numbers}", "a rate ten times smaller"
    elif trend.fell:
        kind, what = "stalled", f"fell {numbers}, and stalled"
        advice = "another rate, a longer run or a larger model"
    else:
        kind, what = "stalled", f"did not fall: it went {numbers}"
        advice = "a larger rate if the loss is smooth, and a smaller one if it jumps about"
    message = f"The loss {what}.{beside} The optimiser was {eager.optimizer!r}: try {advice}."
    return RunFinding(kind, message)


def _diagnosed(sample: list[Specimen]) -> Iterator[RunFinding]:
    from chalkgrad.engine import diagnose  # here, as a healthy run need not load it

    if sample:
        for finding in diagnose(total([Value(0), *(each.cost for each in sample)])):
            if finding.kind not in ("stale", "kink"):
                yield RunFinding(finding.kind, finding.message)


def scale_findings(eager: EagerSteps, sample: Sequence[Specimen] = ()) -> Iterator[RunFinding]:
    """Inputs or targets far from 1. Those that only pick a class or a row are no matter."""
    used = {
        abs(x) for each in sample[:4] for n in nodes_under([each.cost]) for x in record_of(n)[2]
    }
    for data, name in ((eager.X, "inputs"), (eager.Y, "targets")):
        try:
            largest = abs(data.numbers(range(0, len(data), 1 + len(data) // 2000))).max(initial=0)
            peaks = {abs(data.numbers([each.row])).max(initial=0) for each in sample[:4]}
        except ValueError:  # a bad row that the run never drew
            continue
        if (largest > _LARGE or 0 < largest < _SMALL) and peaks <= used | {0}:
            figure = f"{largest:,.0f}" if 100 <= largest < 1e9 else f"{largest:.3g}"
            verb, change = ("reach", "lower") if largest > 1 else ("reach only", "raise")
            message = (
                f"The {name} {verb} {figure}, and gradients scale with them. Scale each column "
                f"of {data.name} to about 1, or {change} the rate."
            )
            yield RunFinding("scale", message)
