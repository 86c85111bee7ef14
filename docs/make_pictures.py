"""Remakes the drawings in docs/images. The screenshots need Playwright and `chromium`."""

import io
import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from chalkgrad.engine import Value, sin, tanh, trace
from chalkgrad.nn import MLP, Adam, binary_cross_entropy, cross_entropy, datasets, normal
from chalkgrad.viz import draw, draw_network, playground, step_through

IMAGES = Path(__file__).parent / "images"


def neuron(**options):
    w, x, b = Value(-3), Value(2), Value(6.88)
    z = w * x + b
    a = tanh(z)
    a.backward()
    return draw(a, **options)


def folded():
    net = MLP(2, [16, 16, 1], seed=1)
    loss = sum((net([i / 50, 1 - i / 50]) - i % 2) ** 2 for i in range(100)) / 100
    loss.backward()
    return draw(loss)


def matrices():
    W1 = Value.array([[0.5, -1, 0.25], [1, 0.5, -0.5]], "W1")
    W2 = Value.array([[1, -1], [0.5, 2], [-1, 0.5]], "W2")
    x = Value.array([1, 2, 2], "x")
    with trace():
        z = W1 @ x
        h = tanh(z)
        scores = W2 @ h
        L = cross_entropy(scores, 0)
    L.backward()
    return draw(L, level="array")


def own_engine():
    """With the class from the manual, whose exp has = where it needs +=."""
    manual, defined = (IMAGES.parent / "own-engine.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], defined)
    x = defined["Value"](1.0)
    e = x.exp()
    y = e + x
    y.backward()
    return draw(y)


def traced():
    g, length, damping, start = Value(9.81), Value(1.2), Value(0.1), Value(0.8)
    with trace():
        theta, omega = start, 0.0
        for _ in range(200):
            alpha = -g / length * sin(theta) - damping * omega
            omega = omega + alpha * 0.01
            theta = theta + omega * 0.01
        miss = (theta - 0.25) ** 2
    miss.backward()
    return draw(miss)


def stepped():
    w, x, b = Value(-3), Value(2), Value(6.88)
    with trace():
        z = w * x + b
        a = tanh(z)
        loss = (a - 1) ** 2 + 0.01 * w**2
    return step_through(loss)


@contextmanager
def opened(made, width, height, scale=1):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        size = {"width": width, "height": height}
        page = browser.new_page(viewport=size, device_scale_factor=scale)
        page.goto(made.save_as(Path(folder, "page.html")).as_uri())
        yield page


def stepper_picture(path):
    with opened(stepped(), 1280, 560) as page:
        page.wait_for_selector(".node")
        slider = page.get_by_role("slider", name="Step", exact=True)
        slider.fill("16")
        slider.blur()
        picture = Image.open(io.BytesIO(page.screenshot(animations="disabled")))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4).save(path)


def playground_picture(path):
    net = MLP(2, [8, 8, 1], activation="tanh", seed=1)
    made = playground(
        net,
        *datasets.spirals(300),
        loss=binary_cross_entropy,
        batch_size=10,
        seed=0,
        optimizer=Adam(net.parameters(), lr=0.02),
        test=datasets.spirals(100, seed=1),
    )
    with opened(made, 1200, 720, scale=1.5) as page:
        page.wait_for_selector(".tile")
        page.evaluate("""for (let k = 1; k <= 2000; k++) {
            playground.trainer.step();
            if (k % 20 == 0) playground.measure();
        }""")
        page.get_by_role("button", name="Step").click()
        page.mouse.move(0, 0)
        page.locator("main").screenshot(path=path, animations="disabled")


def main():
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid", init=normal(1.0), seed=1)
    inputs, targets = [0.05, 0.10], [0.01, 0.99]
    neuron().save_as(IMAGES / "neuron.svg")
    neuron(hide="results").save_as(IMAGES / "problem.svg")
    matrices().save_as(IMAGES / "matrices.svg")
    own_engine().save_as(IMAGES / "own-engine.svg")
    traced().save_as(IMAGES / "traced.svg")
    folded().save_as(IMAGES / "folded.svg")
    draw_network(net, inputs, targets, highlight=net.weight(1, 3)).save_as(IMAGES / "network.svg")
    stepper_picture(IMAGES / "stepper.png")
    playground_picture(IMAGES / "playground.png")


if __name__ == "__main__":
    main()
