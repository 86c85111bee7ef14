"""One picture for each step, for slides."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.graph.source_lines import Source
from chalkgrad.engine.graph.traces import source_of
from chalkgrad.engine.plumbing.progress import Progress

from ..arrays.matrix_rules import Step
from ..drawing import dot_labels as dot
from ..drawing.boxes import Box
from ..drawing.dot_picture import Ends, Picture
from ..drawing.folding import MOST_NUMBERS
from ..drawing.number_grids import as_rows, captioned_grid
from ..maths import typesetting as ts
from ..maths.op_formulas import Formula
from ..style import spread
from .array_writing import board_of, forward_equation, heading_of
from .moves import Move, Passes, box_words
from .step_text import backward_numbers

_LONGEST_CAPTION = 90
_MOST_FRAMES = 1_000


def save_frames(
    passes: Passes,
    folder: str | os.PathLike[str],
    suffix: str,
    direction: str | None,
    theme: str | None,
) -> list[Path]:
    """step-001.svg and so on. Every box keeps its place from one picture to the next."""
    if suffix not in (".svg", ".png", ".pdf"):
        raise ValueError(f'suffix is ".svg", ".png" or ".pdf", not {suffix!r}')
    rules = passes.diagram.arrays
    count = len(passes.diagram.boxes) + len(rules.steps if rules else passes.moves)
    if count > _MOST_FRAMES:
        raise ValueError(
            f"this would be about {count:,} pictures, and the limit is {_MOST_FRAMES:,}: "
            "fold the graph further with level=, or leave level out"
        )
    frames = list(_frames(passes, theme))
    width = max(len(line.text) for frame in frames for line in frame.caption)
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths: list[Path] = []
    with closing(Progress(len(frames), " pictures")) as progress:
        for place, frame in enumerate(frames, 1):
            drawing = replace(frame, caption_room=width).drawing(direction, height=480)
            paths.append(drawing.save_as(Path(folder, f"step-{place:03}{suffix}")))
            progress.reach(place)
    return paths


def _frames(passes: Passes, theme: str | None) -> Iterator[Picture]:
    diagram, rules = passes.diagram, passes.diagram.arrays
    plain = Picture(diagram, passes.values, passes.gradients, theme, passes.digits, fade=False)
    # Every picture keeps room for the largest board, or for each box's longest running total.
    if rules:
        boards = _boards(rules.steps, plain)
        plain.board = boards[0]._replace(markup="") if boards else ""
    else:
        plain.room = _room_for_totals(passes.moves)
    yield from _forward_frames(passes, replace(plain, gradients_shown={}))
    root = diagram.box_of[diagram.root]
    turn = replace(plain, gradients_shown={root: spread([1.0], signed=True)}, marked={root})
    yield _captioned(turn, ["Backward: ", passes.seed, " = 1"])
    yield from _rule_frames(rules.steps, boards, turn) if rules else _move_frames(passes, turn)


def _captioned(
    frame: Picture, parts: Iterable[str | Formula], source: Source | None = None
) -> Picture:
    caption = [ts.row(*(ts.words(part) if isinstance(part, str) else part for part in parts))]
    if frame.diagram.names.is_traced:
        caption.append(ts.words(shorten(source or "", _LONGEST_CAPTION)))
    return replace(frame, caption=caption)


def _forward_frames(passes: Passes, start: Picture) -> Iterator[Picture]:
    rules = passes.diagram.arrays
    computed = [box for box in passes.diagram.boxes if not box.is_given]
    yield _captioned(replace(start, blank=computed), ["The inputs hold their values."])
    for place, box in enumerate(computed, 1):
        if box.array and rules:
            news = forward_equation(box.array, rules)
        else:
            news = ts.row(box_words(box), ts.words(f" comes to {passes.value_of(box)}"))
        frame = replace(start, blank=computed[place:], marked={box})
        yield _captioned(frame, ["Forward: ", news], box.source)


def _passed_back(frame: Picture, giver: Box, taker: Box, total: Ends) -> Picture:
    shown = {**(frame.gradients_shown or {}), taker: total}
    return replace(frame, gradients_shown=shown, marked={giver, taker, (taker, giver)})


def _move_frames(passes: Passes, frame: Picture) -> Iterator[Picture]:
    for move in passes.moves:
        frame = _passed_back(frame, move.giver, move.taker, move.gradient)
        upstream, local, share, _ = backward_numbers(move, passes.digits)
        giver, taker = passes.ends_of(move)
        is_open = move.step.reached and not move.step.closed
        what = f"{upstream} × {local} = {share}" if is_open else "nothing"
        among = f", the largest of {move.edges:,} shares" * (move.edges > 1)
        source = move.giver.source or source_of(move.step.node)
        yield _captioned(frame, [giver, f" passes {what} back to ", taker, among], source)


def _rule_frames(steps: list[Step], boards: list[dot.Fixed], frame: Picture) -> Iterator[Picture]:
    nodes = frame.diagram.graph.nodes
    box_of = {box.array: box for box in frame.diagram.boxes}
    so_far = {frame.diagram.root: 1.0}  # each entry's gradient
    for step, board in zip(steps, boards, strict=True):
        totals = zip(step.source.entries.flat, step.total.flat, strict=True)
        so_far = so_far | {nodes[n]: total for n, total in totals if n < len(nodes)}
        ends = spread(step.total.ravel().tolist(), True, frame.digits)
        frame = _passed_back(frame, box_of[step.result], box_of[step.source], ends)
        frame.so_far, frame.board = so_far, board
        yield _captioned(frame, [heading_of(step)], step.result.source)


def _room_for_totals(moves: list[Move]) -> dict[Box, int]:
    room: dict[Box, int] = {}
    for move in moves:
        length = len(" … ".join(shown for shown, _ in move.gradient))
        room[move.taker] = max(room.get(move.taker, 4), length)
    return room


def _boards(steps: list[Step], picture: Picture) -> list[dot.Fixed]:
    """Each step's matrices side by side, with their names and shapes, all in the same room."""
    rows: list[list[dot.Cell]] = []
    tallest = 0
    for step in steps:
        rows.append([])
        for sign, (formula, numbers, _) in board_of(step):
            grid = captioned_grid(
                numbers, numbers, picture.colours, picture.digits, False, numbers.size
            )
            rows[-1] += [dot.typeset(sign, 14), dot.table([[dot.typeset(formula)], [grid]], 3)]
            is_heat_map = numbers.size > MOST_NUMBERS
            tallest = max(tallest, 8 if is_heat_map else len(as_rows(numbers)))
    width = 60 + max((dot.table([row]).width for row in rows), default=0)
    margins = [dot.Fixed("", max(0, width - 60 - dot.table([row]).width) / 2) for row in rows]
    boards = (dot.table([[x, *row, x]]) for row, x in zip(rows, margins, strict=True))
    inked = (f'<font color="{picture.colours["ink"]}">{board.markup}</font>' for board in boards)
    return [dot.Fixed(markup, width, 60 + 14 * tallest) for markup in inked]
