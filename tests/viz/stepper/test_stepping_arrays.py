"""`level="array"`: what the page, the text, the frames and the LaTeX show, against plain NumPy."""

import re

import numpy as np
import pytest
from browser import press
from playwright.sync_api import expect
from slides import compile_slides
from stepper_pages import SETTLED, go_to, sentence
from textbook_programs import two_layer_net

from chalkgrad.engine import Value, trace
from chalkgrad.nn import MLP, half_squared_error
from chalkgrad.viz import step_through
from chalkgrad.viz.stepper import page_data

_rng = np.random.default_rng(3)
GIVEN = {
    name: _rng.normal(0, 0.7, shape).round(2)
    for name, shape in {"x": 3, "W": (4, 3), "b": 4, "V": (3, 4), "c": 3, "y": 3}.items()
}


def net_3_4_3():
    x, W, b, V, c = (Value.array(GIVEN[name]) for name in "xWbVc")
    y = GIVEN["y"]
    with trace():
        z = W @ x + b
        a = np.tanh(z)
        s = V @ a + c
        L = half_squared_error(s, y)
    return L


def by_hand(x, W, b, V, c, y):
    a = np.tanh(W @ x + b)
    ds = V @ a + c - y
    dz = (V.T @ ds) * (1 - a**2)
    return {"s": ds, "a": V.T @ ds, "z": dz, "V": np.outer(ds, a), "W": np.outer(dz, x)}


GRADIENTS = by_hand(**GIVEN)


def go_to_rule(page, taker):
    for step in range(int(page.locator("#slider").get_attribute("max"))):
        go_to(page, step)
        if re.search(rf"back to {taker}(\.| \()", sentence(page).inner_text()):
            return page.locator("#working figure")
    raise AssertionError(f"no step passes anything back to {taker}")


def numbers(grid):
    return np.array(grid.locator(".cell").all_inner_texts(), float)


def marked(page):
    """For each matrix on the board, the cells whose middles lie under its marks."""
    return page.locator("#working .grid").evaluate_all("""(grids) => grids.map((grid) => {
      const marks = grid.querySelector("path");
      return [...grid.querySelectorAll(".cell")].flatMap((cell, index) => {
        const { x, y, width, height } = cell.getBoundingClientRect();
        const middle = new DOMPoint(x + width / 2, y + height / 2);
        const point = middle.matrixTransform(marks.getScreenCTM().inverse());
        return marks.isPointInFill(point) ? [index] : [];
      });
    })""")


@pytest.mark.browser
def test_a_step_is_a_blackboard_whose_entries_can_be_pointed_at_and_opened(saved):
    page = saved(net_3_4_3())
    board = go_to_rule(page, "a")
    expect(board.locator("figcaption small")).to_have_text(["(4 × 3)", "(3)", "(4)"])
    for place, expected in enumerate([GIVEN["V"].T, GRADIENTS["s"], GRADIENTS["a"]]):
        assert numbers(board.nth(place)) == pytest.approx(expected.ravel(), rel=1e-3)
    board.last.locator(".cell").nth(2).hover()
    assert marked(page) == [[6, 7, 8], [0, 1, 2], [2]]
    *_, working, result = page.locator("#pointed").text_content().replace("−", "-").split("=")
    assert eval(working.replace("×", "*")) == pytest.approx(float(result), rel=1e-3)

    board = go_to_rule(page, "W")
    board.last.focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert marked(page) == [[1], [2], [5]]
    page.keyboard.press("Enter")
    expect(page.locator("#trail b")).to_have_text(re.compile(r"the shares of W\[1\W+2\]"))
    shown = list(map(float, page.locator("#shares tbody .figure").all_inner_texts()))
    expected = GRADIENTS["z"][1], GIVEN["x"][2], GRADIENTS["W"][1, 2]
    assert shown == pytest.approx(expected, rel=1e-3)
    page.keyboard.press("Escape")
    expect(sentence(page)).to_contain_text("back to W.")


@pytest.mark.browser
def test_an_entry_of_a_forward_step_opens_into_the_ops_that_made_it(saved):
    page = saved(net_3_4_3())
    press(page, "Next")
    entry = page.locator(".choosable .cell").nth(1)
    entry.hover()
    assert marked(page)[:2] == [[3, 4, 5], [0, 1, 2]]
    entry.click()
    given = page.locator(".node.outside .value").all_inner_texts()
    assert {*GIVEN["W"][1], *GIVEN["x"]} <= set(map(float, given)) and len(given) <= 7


@pytest.mark.browser
def test_the_boxes_end_at_the_true_gradients_and_a_shared_array_shows_its_sum_so_far(saved):
    W, x = Value.array([[1, 2], [3, 4]]), np.array([1.0, -1.0])
    with trace():
        h = W @ x
        L = (W @ h).sum()
    page = saved(L, level="array")
    gradient = page.locator(".node", has_text=re.compile(r"^W \(2 × 2")).locator(".gradient")
    go_to_rule(page, "W")
    expect(gradient).to_contain_text("so far")
    assert numbers(gradient).tolist() == [-1, -1, -1, -1]  # 1 hᵀ
    page.keyboard.press("End")
    expect(gradient).to_contain_text("grad")
    assert numbers(gradient).tolist() == [3, -5, 5, -7]  # and Wᵀ1 xᵀ


@pytest.mark.browser
@pytest.mark.parametrize("most_held", [200_000, 1_000])
def test_a_batch_is_said_to_be_summed_over_and_large_arrays_are_heat_maps(
    saved, monkeypatch, most_held
):
    monkeypatch.setattr(page_data, "MOST_HELD", most_held)
    page = saved(two_layer_net())
    board = go_to_rule(page, "b1")
    expect(sentence(page)).to_contain_text("over the 12 rows")
    expect(board.first.locator("img")).to_be_visible()
    board.last.locator(".cell").first.click()
    expect(page.locator("main")).to_contain_text(
        "Its gradient is the sum of the 12 shares" if most_held > 1_000 else "focus="
    )


@pytest.mark.browser
def test_the_quiz_asks_for_a_shape_and_then_for_entries(saved):
    page = saved(net_3_4_3(), quiz=True)
    page.keyboard.press("Enter")
    expect(sentence(page)).to_have_text("What shape is the share that L passes back to s?")
    page.keyboard.type("3\n(3,)\n3 x 1\n")  # and then the two that a sum passes on unchanged
    press(page, "Next")
    expect(sentence(page)).to_contain_text("passes back to V?")
    entry = f"{GRADIENTS['V'][0, 0]:.3g}"
    for typed, verdict in [("three", "Type a shape"), ("3x4", "Right."), (entry, "Right.")]:
        page.get_by_label("Your answer").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(verdict)
    expect(sentence(page)).to_contain_text("What is entry [1, 2] of the share")
    expect(page.locator("#working figure").last.locator(".cell").nth(6)).to_have_text("?")
    assert set(page.locator(".node.lit .gradient").first.locator(".cell").all_inner_texts()) == {
        "?"
    }
    page.get_by_role("button", name="Reveal", exact=True).dblclick()
    page.keyboard.type("99\n")
    expect(page.locator("#score")).to_have_text("5 of 7 right")
    shapes = {"4x3": True, "4 × 3": True, "(4, 3)": True, "4 by 3": True, "3x4": False, "12": False}
    assert {x: page.evaluate("x => judgeShape(x, [4, 3])", x) for x in shapes} == shapes


# The smallest type on the screen, and the steps at which a number is cut off.
READABLE = """() => {
  const edges = (element) => element.getBoundingClientRect();
  const isWithin = (inner, outer) => inner.left > outer.left - 1 && inner.right < outer.right + 1
    && inner.top > outer.top - 1 && inner.bottom < Math.min(outer.bottom, innerHeight) + 1;
  const boxes = innerWidth > 640 ? ".node" : ".node.lit";
  const parts = { working: "#working :is(.cell, math)", stage: boxes };
  let [smallest, cut] = [Infinity, []];
  for (let step = 0; step <= slider.max; step++) {
    go(step);
    for (const [panel, selector] of Object.entries(parts)) {
      const all = [...document.querySelectorAll(selector)];
      if (!all.every((x) => isWithin(edges(x), edges($(panel))))) cut.push([step, panel]);
    }
    for (const cell of document.querySelectorAll(innerWidth > 640 ? ".cell" : "#working .cell")) {
      const size = parseFloat(getComputedStyle(cell).fontSize);
      if (cell.scrollWidth > cell.clientWidth + 1) cut.push([step, cell.textContent]);
      smallest = Math.min(smallest, (size * edges(cell).width) / cell.offsetWidth);
    }
  }
  return [smallest, cut];
}"""


@pytest.mark.browser
@pytest.mark.parametrize("size", [(1280, 720), (390, 664)])
def test_every_number_of_a_3_4_3_net_can_be_read(saved, size):
    untraced = half_squared_error(MLP(3, [4, 3], seed=0)([0.5, -1, 2]), [1, 0, 0])
    for root in (net_3_4_3(), untraced):
        page = saved(root, size, level="array")
        page.evaluate(SETTLED)
        smallest, cut = page.evaluate(READABLE)
        assert smallest >= 11 and cut == []


@pytest.mark.browser
def test_on_a_phone_an_entrys_sum_is_all_in_view_and_the_board_stays_under_the_finger(saved):
    page = saved(net_3_4_3(), (390, 664))
    entry = go_to_rule(page, "a").last.locator(".cell").nth(2)
    before = entry.bounding_box()
    entry.hover()
    assert entry.bounding_box() == before
    for part in page.locator("#pointed math").all():
        expect(part).to_be_in_viewport(ratio=0.95)


def grids_in(text):
    return [np.array(row.split(), float) for row in re.findall(r"\[([-+.\de ]+)\]", text)]


def test_the_text_lays_the_matrices_side_by_side():
    text = str(step_through(net_3_4_3()))
    (step,) = [part for part in text.split("\n\n") if part.startswith("  ∂L/∂W =")]
    assert "xᵀ" in step and re.search("length 4 +1 × 3 +4 × 3", step) and "largest" not in text
    rows = [grids_in(line)[-1] for line in step.splitlines()[3:]]
    assert np.array(rows) == pytest.approx(GRADIENTS["W"], rel=1e-5)
    quiz = str(step_through(net_3_4_3(), quiz=True)).split("Backward pass")[1]
    assert "xᵀ" in quiz and not grids_in(quiz)


def test_text_and_slides_end_with_the_total_of_an_array_that_is_used_twice():
    W, x = Value.array([[1, 2], [3, 4]]), np.array([1.0, -1.0])
    with trace():
        L = (W @ (W @ x)).sum()
    stepper = step_through(L, level="array")
    total = [[3, -5], [5, -7]]  # 1 (W x)ᵀ + Wᵀ1 xᵀ
    assert np.array(grids_in(str(stepper).split("∂L/∂W, in total")[1])).tolist() == total
    assert r"3 & -5 \\ 5 & -7" in stepper.latex.split("in total")[1]
    assert not grids_in(str(step_through(L, level="array", quiz=True)).split("in total")[1])


def test_a_sheet_gives_every_number_that_its_key_needs_and_both_fit_slides(tmp_path):
    sheet, key = (step_through(net_3_4_3(), quiz=quiz).latex for quiz in (True, False))

    def matrix(latex):
        rows = [row.split("&") for row in latex.split(r"\\")]
        return np.array(rows, float).squeeze()

    GRID = r"\\left\[\\begin\{array\}\{r+\}(.*?)\\end\{array\}"
    given = {name: matrix(x) for name, x in re.findall(rf"\$(\w)={GRID}", sheet, re.S)}
    (piece,) = [x for x in key.split("bigskip") if r"{\partial W}=" in x]
    answer = matrix(re.findall(GRID, piece, re.S)[-1])
    assert answer == pytest.approx(by_hand(**{x: given[x] for x in GIVEN})["W"], rel=1e-3)
    assert compile_slides(tmp_path, [sheet, key, step_through(two_layer_net()).latex])[0] == []


def test_the_frames_end_at_the_true_gradients_and_nothing_moves(tmp_path):
    W, x = Value.array([[1, 2], [3, 4]]), np.array([5.0, -7.0])
    with trace():
        L = (W @ x).sum()
    frames = [
        path.read_text("utf-8") for path in step_through(L, level="array").save_frames(tmp_path)
    ]
    assert len({re.search('viewBox=".*?"', svg)[0] for svg in frames}) == 1
    before, last = (re.findall(r">([-+]?[57])<", svg) for svg in frames[-2:])
    assert [x for x in last if x == "+5"] == ["+5"] * 2 and "+5" not in before  # W's gradient
    assert last.count("5") - before.count("5") == 3  # on the board: xᵀ, and the product
