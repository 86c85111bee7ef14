"""One picture for each step, for slides."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.graph.traces import source_of
from chalkgrad.engine.plumbing.progress import Progress

from ..arrays.matrix_rules import Step
from ..drawing import dot_labels as dot
from ..drawing.boxes import Box
from ..drawing.dot_picture import Picture
from ..drawing.folding import MOST_NUMBERS
from ..drawing.number_grids import captioned_grid
from ..maths import typesetting as ts
from ..maths.op_formulas import Formula
from ..style import spread
from .array_writing import as_rows, board_of, forward_equation
from .moves import Passes, box_words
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
    if (
        count := len(passes.diagram.boxes) + len(rules.steps if rules else passes.moves)
    ) > _MOST_FRAMES:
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
    diagram, digits = passes.diagram, passes.digits
    room: dict[Box, int] = {}  # so that no running total outgrows its box
    moves = [] if diagram.arrays else passes.moves
    for move in moves:
        length = len(" … ".join(shown for shown, _ in move.gradient))
        room[move.taker] = max(room.get(move.taker, 4), length)
    computed = [box for box in diagram.boxes if not box.is_given]
    frame = Picture(diagram, passes.values, passes.gradients, theme, digits, room=room, fade=False)

    steps = diagram.arrays.steps if diagram.arrays else []
    boards = _boards(steps, frame)
    if boards:  # the room for them is kept in every picture
        frame.board = boards[0]._replace(markup="")

    def show(*parts: str | Formula, source: object = None, **changes: Any) -> Picture:
        said = ts.row(*(ts.words(part) if isinstance(part, str) else part for part in parts))
        line = ts.words(shorten(source or "", _LONGEST_CAPTION))
        return replace(frame, caption=[said, line][: 1 + diagram.names.is_traced], **changes)

    yield show("The inputs hold their values.", blank=computed, gradients_shown={})
    for place, box in enumerate(computed, 1):
        words: list[str | Formula] = [
            "Forward: ",
            box_words(box),
            f" comes to {passes.value_of(box)}",
        ]
        if box.array and diagram.arrays:
            words[1:] = [forward_equation(box.array, diagram.arrays)]
        yield show(
            *words, source=box.source, blank=computed[place:], gradients_shown={}, marked={box}
        )
    root = diagram.box_of[diagram.root]
    so_far = {root: spread([1.0], signed=True)}
    yield show(
        "Backward: ",
        passes.gradient_of(diagram.root),
        " = 1",
        gradients_shown=so_far,
        marked={root},
    )
    box_of = {box.array: box for box in diagram.boxes}
    entries = {diagram.root: 1.0}  # of the arrays, as they stand
    for step, board in zip(steps, boards, strict=True):
        result, source_box = box_of[step.result], box_of[step.source]
        so_far = so_far | {source_box: spread(step.total.ravel().tolist(), True, digits)}
        totals = zip(step.source.entries.flat, step.total.flat, strict=True)
        entries = entries | {diagram.graph.nodes[n]: x for n, x in totals if n < len(diagram.graph)}
        marked = {result, source_box, (source_box, result)}
        yield show(
            *(step.equation, f"   ({step.note})" * bool(step.note)),
            source=result.source,
            gradients_shown=so_far,
            so_far=entries,
            marked=marked,
            board=board,
        )
    for move in moves:
        so_far = so_far | {move.taker: move.gradient}
        upstream, local, share, _ = backward_numbers(move, digits)
        giver, taker = passes.ends_of(move)
        is_open = move.step.reached and not move.step.closed
        what = f"{upstream} × {local} = {share}" if is_open else "nothing"
        among = f", the largest of {move.edges:,} shares" * (move.edges > 1)
        marked = {move.giver, move.taker, (move.taker, move.giver)}
        source = move.giver.source or source_of(move.step.node)
        news = giver, f" passes {what} back to ", taker, among
        yield show(*news, source=source, gradients_shown=so_far, marked=marked)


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
