"""The playground in Chromium: its training beside a network of objects, its frames, its size."""

import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

from chalkgrad import nn
from chalkgrad.viz import playground

from .harness import duration, seconds, table

X, Y = nn.datasets.spirals(500, seed=0)
ORDER = np.random.default_rng(0).permutation(500)
X, Y = X[ORDER], 2.0 * Y[ORDER] - 1
RATE, BATCH = 0.03, 10

# Each takes turns of 3,000 steps from the same start, and its best turn counts.
RACE = """([sizes, activation, start, X, Y, batch, rate]) => {
  const ours = (steps) => {
    const trainer = new Trainer(playground.setup);
    for (let step = 0; step < steps; step++) if (trainer.step()) throw Error("diverged");
    return [...trainer.weights];
  };
  const theirs = (steps) => {
    const network = new ObjectNetwork(sizes, activation, start);
    network.train(X, Y, steps, batch, rate);
    return network.parameters();
  };
  const best = [Infinity, Infinity];
  for (let turn = 0; turn < 25; turn++) {
    [ours, theirs].forEach((train, who) => {
      const began = performance.now();
      train(3000);
      best[who] = Math.min(best[who], (performance.now() - began) / 3000 / 1000);
    });
  }
  return [best, ours(200), theirs(200)];
}"""

# A frame is timed from its start until the browser has also laid out and painted the page.
FRAMES = """async (speed) => {
  document.getElementById("speed").value = speed;
  playground.reset();
  playground.playing = true;
  const times = [], { port1, port2 } = new MessageChannel();
  for (let frame = 0; frame < 150; frame++) {
    await new Promise(requestAnimationFrame);
    const began = performance.now();
    playground.frame();
    await new Promise((painted) => { port1.onmessage = painted; port2.postMessage(0); });
    times.push((performance.now() - began) / 1000);
  }
  playground.playing = false;
  return times.slice(30);
}"""


def spiral(activation="tanh", shuffle=True):
    net = nn.MLP(2, [8, 8, 1], activation=activation, init=nn.xavier(), seed=0)
    optimizer = nn.SGD(net.parameters(), RATE)
    return net, playground(net, X, Y, optimizer=optimizer, batch_size=BATCH, shuffle=shuffle)


def digits():
    images, labels = load_digits(return_X_y=True)
    net = nn.MLP(64, [32, 10], init=nn.he(), seed=0)
    return net, playground(net, images / 16, labels, loss=nn.cross_entropy, batch_size=32)


def opened(browser, made):
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    with tempfile.TemporaryDirectory() as folder:
        page.goto(made.save_as(Path(folder, "page.html")).as_uri())
    page.wait_for_function("() => window.playground?.trainer")
    return page


def training(browser):
    for activation, shuffle in ("tanh", False), ("tanh", True), ("relu", False):
        net, made = spiral(activation, shuffle)
        page = opened(browser, made)
        page.add_script_tag(content=Path(__file__).with_name("node_and_link.js").read_text())
        start = [p.data for p in net.parameters()]
        job = [net.sizes, activation, start, X.tolist(), Y.ravel().tolist(), BATCH, RATE]
        (ours, theirs), *weights = page.evaluate(RACE, job)
        assert shuffle or np.allclose(*weights, rtol=0, atol=1e-9)
        page.close()
        rows = "drawn as fit draws them" if shuffle else "in order"
        yield activation, rows, duration(ours), duration(theirs), f"{theirs / ours:.1f}×"


def pages(browser):
    for name, make in ("2-8-8-1, 500 points", spiral), ("64-32-10, 1,797 digits", digits):
        made = make()[1]
        page, row = opened(browser, made), [name]
        for speed in "10", "Infinity":
            times = page.evaluate(FRAMES, speed)
            slow = statistics.quantiles(times, n=20)[-1]
            row.append(f"{duration(statistics.median(times))}, {duration(slow)}")
        page.close()
        sizes = [
            f"{len(text.encode()) / 1000:.0f} KB" for text in (made._repr_html_(), made.document)
        ]
        yield *row, *sizes, duration(seconds(lambda make=make: make()[1]._repr_html_(), rounds=3))


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        table(
            "One step of SGD on a 2-8-8-1 net at batch 10, in the page",
            ["activation", "our rows", "playground", "node and link objects", "speed-up"],
            training(chromium),
        )
        table(
            "Frames (the median, and the slowest 5%) and size",
            ["net", "frame at 10×", "at full speed", "notebook output", "saved page", "made in"],
            pages(chromium),
        )
