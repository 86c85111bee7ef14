"""Chooses which nodes to interpret. Code of their own is quicker to run, but slow to compile."""

from collections import Counter

from .draft import Draft
from .stage_kinds import Fusion, Instruction, Interpreted, Stage

_FEW_NODES = 3
_MOST_WRITTEN_OUT = 150  # groups whose code would serve only so few nodes
_MOST_LENGTHS = 24  # of loops, each of which needs its own code. A transformer has under 10
_ALWAYS_A_LOOP = 256  # nodes


def interpret_the_irregular(stages: list[Stage], draft: Draft) -> list[Stage]:
    """With the short fusions interpreted, if the graph has too little pattern to compile."""
    if _has_a_pattern([stage for stage in stages if isinstance(stage, Fusion)]):
        return stages
    chosen: list[Stage] = []
    instructions: dict[Instruction, int] = {}
    for stage in stages:
        if not isinstance(stage, Fusion) or stage.length >= _ALWAYS_A_LOOP:
            chosen.append(stage)
            continue
        last = chosen[-1] if chosen else None
        if not isinstance(last, Interpreted):
            chosen.append(last := Interpreted(instructions, [], []))
        _append(last, stage, draft)
    return chosen


def _has_a_pattern(fusions: list[Fusion]) -> bool:
    served: Counter[tuple[object, ...]] = Counter()  # how many nodes, by the shape of the code
    for fusion in fusions:
        served[tuple([(group.op, fusion.length) for group in fusion.groups])] += fusion.length
    written_out = sum(len(shape) for shape in served if served[shape] <= _FEW_NODES)
    return written_out <= _MOST_WRITTEN_OUT and len({f.length for f in fusions}) <= _MOST_LENGTHS


def _append(stage: Interpreted, fusion: Fusion, draft: Draft) -> None:
    varies, is_wanted = draft.varying.__contains__, draft.wanted.__contains__
    known = stage.instructions
    for op, exponent, columns, results in fusion.groups:
        for nodes in zip(*columns, results, strict=True):
            roles = tuple(map(varies, nodes[:-1])), tuple(map(is_wanted, nodes[:-1]))
            stage.opcodes.append(known.setdefault(Instruction(op, exponent, *roles), len(known)))
            stage.nodes.extend(nodes)
