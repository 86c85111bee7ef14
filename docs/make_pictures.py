"""Remakes the drawings in docs/images. The screenshots need Playwright and `chromium`."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from chalkgrad.engine import Value, sin, tanh, trace
from chalkgrad.nn import MLP, normal
from chalkgrad.viz import draw, draw_network, step_through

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


def screenshot(stepper, position, path):
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 560})
        page.goto(stepper.save_as(Path(folder, "page.html")).as_uri())
        page.wait_for_selector(".node")
        slider = page.get_by_role("slider", name="Step", exact=True)
        slider.fill(str(position))
        slider.blur()
        picture = Image.open(io.BytesIO(page.screenshot(animations="disabled")))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4).save(path)


def main():
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid", init=normal(1.0), seed=1)
    x, y = [0.05, 0.10], [0.01, 0.99]
    neuron().save_as(IMAGES / "neuron.svg")
    neuron(hide="results").save_as(IMAGES / "problem.svg")
    traced().save_as(IMAGES / "traced.svg")
    folded().save_as(IMAGES / "folded.svg")
    draw_network(net, x, y, highlight=net.weight(1, 3)).save_as(IMAGES / "network.svg")
    screenshot(stepped(), 16, IMAGES / "stepper.png")


if __name__ == "__main__":
    main()
