"""The playground in Chromium. Its numbers are held to `fit` and to the eager engine."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from browser import browser, visit  # noqa: F401
from playwright.sync_api import expect

from chalkgrad import nn
from chalkgrad.engine import (
    Op,
    Value,
    exp,
    log,
    log_softmax,
    lookup,
    sin,
    softmax,
    softplus,
    tanh,
    total,
)
from chalkgrad.nn import MLP, SGD, Adam, Module, Rprop, datasets, fit
from chalkgrad.viz import playground

pytestmark = pytest.mark.browser

RNG = np.random.default_rng(0)
X = RNG.normal(size=(12, 2))
AMOUNTS = np.sin(X[:, 0]) * X[:, 1]
LABELS = (AMOUNTS > 0).astype(int)
CLASSES = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5])


@pytest.fixture
def opened(visit, tmp_path):  # noqa: F811
    def open_playground(*arguments, **options):
        address = playground(*arguments, **options).save_as(tmp_path / "page.html").as_uri()
        page = visit(address, allowed=address)
        page.set_viewport_size({"width": 1280, "height": 720})
        expect(page.locator("#steps")).to_have_text("0")
        return page

    return open_playground


def button(page, name):
    return page.get_by_role("button", name=name)


def take_steps(page, count):
    """The last is a press of Step. The others leave out its drawing, to keep the tests quick."""
    page.evaluate("count => { while (--count) playground.trainer.step(); }", count)
    button(page, "Step").click()


def type_rate(page, rate):
    page.get_by_label("Learning rate").fill(str(rate))
    page.get_by_label("Learning rate").press("Enter")


def weights(page):
    return json.loads(page.get_by_label("Weights").input_value())


def numbers_of(model):
    return [p.data for p in model.parameters()]


def numbers_in(locator):
    texts = re.findall(r"-?\d+(?:\.\d+)?(?:e-?\d+)?", locator.replace("−", "-"))
    return [float(text) for text in texts]


mish = Op(
    "mish",
    lambda x: x * tanh(softplus(x)),
    lambda y, x: tanh(softplus(x)) + x * (1 - tanh(softplus(x)) ** 2) / (1 + exp(-x)),
)


class Custom(Module):
    """Features of its own, a user's op, a skipped layer and a parameter outside any neuron."""

    def __init__(self):
        self.first = nn.Layer(3, 3, activation=mish, seed=0)
        self.second = nn.Layer(3, 3, activation="tanh", seed=1)
        self.last, self.gain = nn.Neuron(3, False, seed=2), Value(0.5, label="<u>gain")

    def __call__(self, x):
        hidden = self.first([x[0], x[0] * x[1], sin(x[1])])
        mixed = [a + b for a, b in zip(hidden, self.second(hidden), strict=True)]
        return self.gain * self.last(mixed)


class Wave(Module):
    def __init__(self):
        self.terms = [Value(0.3), Value(-0.2), Value(0.1)]

    def __call__(self, x):
        return total(exp(-((x[0] - term) ** 2)) for term in self.terms)


def net(activation, outputs=1):
    return lambda: MLP(2, [3, 2, outputs], activation=activation, seed=1)


def cosine(step):
    return 0.05 * (1 + math.cos(step / 70))


def absolute_error(output, target):
    return abs(output - target)


class SignDescent(SGD):
    @staticmethod
    def update(weight, gradient, memory, coefficients):
        return SGD.update(weight, gradient / (abs(gradient) + 0.1), memory, coefficients)


RUNS = {
    "a user's optimiser": (net("tanh"), AMOUNTS, lambda p: SignDescent(p, 0.01), {}),
    "the defaults": (net("tanh"), AMOUNTS, None, {}),
    "the defaults, in batches": (net("relu"), AMOUNTS, None, {"batch_size": 5, "seed": 3}),
    "momentum and decay": (
        net("sigmoid"),
        LABELS,
        lambda p: SGD(p, 0.3, momentum=0.9, decay=1e-3),
        {"loss": nn.binary_cross_entropy, "batch_size": 7, "seed": 0},
    ),
    "Adam on classes": (
        net("gelu", 3),
        CLASSES,
        lambda p: Adam(p, 0.01),
        {"loss": nn.cross_entropy, "batch_size": 10, "seed": 1},
    ),
    "hinge, rows in order": (
        net("leaky_relu"),
        2 * LABELS - 1,
        lambda p: SGD(p, 0.05),
        {"loss": nn.hinge, "batch_size": 5, "shuffle": False},
    ),
    "a batch larger than the data": (
        lambda: MLP(2, [2, 1], activation="silu", seed=1),
        AMOUNTS,
        lambda p: SGD(p, 0.1),
        {"batch_size": 70, "seed": 2},
    ),
    "Rprop": (net("softplus"), AMOUNTS, Rprop, {}),
    "a schedule as a formula": (
        net("tanh"),
        AMOUNTS,
        lambda p: SGD(p, lambda t: 0.2 * 0.99**t),
        {},
    ),
    "a schedule as a table": (net("tanh"), AMOUNTS, lambda p: Adam(p, cosine), {}),
    "frozen weights": (net("tanh"), AMOUNTS, lambda p: SGD(p[::-2], 0.1), {"loss": absolute_error}),
    "a custom module": (Custom, AMOUNTS, lambda p: Adam(p, 0.01), {"batch_size": 4, "seed": 5}),
    "long sums": (lambda: MLP(2, [19, 1], seed=0), AMOUNTS, lambda p: SGD(p, 0.02), {}),
    "no neurons": (Wave, AMOUNTS, lambda p: SGD(p, 0.05), {}),
}


@pytest.mark.filterwarnings("ignore::chalkgrad.nn.TrainingWarning")
@pytest.mark.parametrize("name", RUNS)
def test_after_200_steps_the_weights_are_fits(opened, name):
    make, targets, optimizer, options = RUNS[name]
    model = make()
    options = options | {"optimizer": optimizer and optimizer(model.parameters())}
    page, start = opened(model, X, targets, **options), numbers_of(model)
    assert weights(page) == start
    take_steps(page, 200)
    fit(model, X, targets, steps=200, native=False, **options)
    assert weights(page) == pytest.approx(numbers_of(model), rel=0, abs=1e-9)
    assert weights(page) != pytest.approx(start, abs=1e-2)


def test_an_embedding_trains_as_in_fit(opened):
    class Tagger(Module):
        def __init__(self):
            self.table, self.out = nn.Embedding(5, 2, seed=0), nn.Layer(6, 5, False, seed=0)

        def __call__(self, x):
            return log_softmax(self.out([v for i in x for v in self.table(i)]))

    model, rows = Tagger(), RNG.integers(5, size=(12, 3))
    options = {"loss": nn.cross_entropy, "optimizer": SGD(model.parameters(), 0.2)}
    page = opened(model, rows, rows[:, 1], **options)
    take_steps(page, 200)
    fit(model, rows, rows[:, 1], steps=200, native=False, **options)
    assert weights(page) == pytest.approx(numbers_of(model), rel=0, abs=1e-9)


def test_it_carries_on_from_a_fit_and_takes_a_new_rate_midway(opened):
    model = net("tanh")()
    options = {"optimizer": Adam(model.parameters(), 0.01), "batch_size": 5, "seed": 0}
    fit(model, X, AMOUNTS, steps=30, native=False, **options)
    page, start = opened(model, X, AMOUNTS, **options), numbers_of(model)
    for rate in (0.01, 0.003):
        type_rate(page, rate)
        options["optimizer"].lr = rate
        take_steps(page, 20)
        fit(model, X, AMOUNTS, steps=20, native=False, **options)
    assert weights(page) == pytest.approx(numbers_of(model), rel=0, abs=1e-12)
    button(page, "Reset").click()
    assert weights(page) == start
    expect(page.get_by_label("Learning rate")).to_have_value("0.003")
    button(page, "back to 0.01").click()
    expect(page.get_by_label("Learning rate")).to_have_value("0.01")


def test_a_typed_rate_takes_effect_on_enter_or_on_leaving_the_field(opened):
    page = opened(net("tanh")(), X, AMOUNTS)
    take_steps(page, 2)
    field = page.get_by_label("Learning rate")
    for text, key, before in [("1e-3", "Enter", 0.01), ("2e-3", "Tab", 1e-3)]:
        field.clear()
        field.press_sequentially(text)
        assert page.evaluate("playground.trainer.rate") == before
        field.press(key)
        assert page.evaluate("playground.trainer.rate") == float(text)
    expect(page.locator("#note")).to_contain_text("fits a stride to each weight")  # it is Rprop


def logistic(p, t):
    return -(t * log(p) + (1 - t) * log(1 - p))


@pytest.mark.parametrize(("batch_size", "steps"), [(None, 120), (4, 5000)])
def test_the_default_optimiser_goes_back_as_in_fit(opened, batch_size, steps):
    model, labels = MLP(2, [8, 1], output="sigmoid", seed=0), (X[:, 0] > X[:, 1]).astype(int)
    options = {"loss": logistic, "batch_size": batch_size, "seed": 0}
    page = opened(model, X, labels, **options)
    take_steps(page, steps)
    history = fit(model, X, labels, steps=steps, native=False, **options)
    expect(page.locator("#training")).to_contain_text("100% right")
    expect(page.locator("#note")).to_contain_text("went back")
    assert history.setbacks and numbers_in(page.locator("#training").inner_text())[0] < 0.05
    if batch_size is None:  # the longer run magnifies the differences in rounding
        assert weights(page) == pytest.approx(numbers_of(model), abs=1e-9)


def test_losses_and_accuracy_are_those_of_the_weights_shown(opened):
    model, held_out = net("tanh", 3)(), (X[8:], CLASSES[8:])
    page = opened(model, X[:8], CLASSES[:8], loss=nn.cross_entropy, test=held_out)
    take_steps(page, 8)
    model.set_parameters(weights(page))
    for name, (rows, labels) in {"training": (X[:8], CLASSES[:8]), "held-out": held_out}.items():
        outputs = model.predict(rows, native=False)
        loss = np.mean([nn.cross_entropy(*pair) for pair in zip(outputs, labels, strict=True)])
        right = 100 * np.mean(outputs.argmax(axis=1) == labels)
        shown = numbers_in(page.locator(f"#{name}").inner_text())
        assert shown == pytest.approx([loss, right], rel=5e-3)


@pytest.mark.parametrize(
    ("output", "options", "cut"),
    [
        (None, {"loss": nn.binary_cross_entropy}, 0),
        (None, {"loss": lambda output, target: softplus(output) - target * output}, 0),
        (None, {}, 0.5),
        (None, {"threshold": 0.9}, 0.9),
        ("sigmoid", {"loss": lambda p, y: -log(y * p + (1 - y) * (1 - p))}, 0.5),
    ],
)
def test_one_output_is_cut_at_the_number_that_the_page_shows(opened, output, options, cut):
    model = MLP(2, [6, 1], activation="tanh", output=output, seed=0)
    page = opened(model, X, LABELS, **options)
    take_steps(page, 60)
    model.set_parameters(weights(page))
    right = 100 * np.mean((model.predict(X)[:, 0] > cut) == LABELS)
    assert numbers_in(page.locator("#cut").inner_text()) == [cut]
    assert numbers_in(page.locator("#training").inner_text())[1] == pytest.approx(right, abs=0.1)
    assert right == 100 or "threshold" in options


class Chances(Module):
    def __init__(self):
        self.net = MLP(1, [3], seed=0)

    def __call__(self, x):
        return softmax(self.net(x))


def test_outputs_that_are_chances_already_are_drawn_as_they_are(opened):
    model = Chances()
    page = opened(model, X[:, 0], CLASSES, loss=lambda p, y: -log(lookup(p, y)))
    left_edge = page.evaluate("playground.setup.ranges[0][0]")
    drawn = page.evaluate(
        "playground.setup.curves.map((node) => playground.survey.maps.get(node)[0])"
    )
    assert drawn == pytest.approx([p.data for p in model(left_edge)])


def test_inputs_that_the_model_standardises_are_still_its_inputs(opened):
    class Standardised(MLP):
        def __call__(self, x):
            return super().__call__([(each - 0.3) / 0.82807 for each in x])

    frame = pd.DataFrame(RNG.normal(size=(12, 4)), columns=list("abcd"))
    page = opened(Standardised(4, [3, 1], seed=0), frame, AMOUNTS)
    expect(page.locator(".name")).to_have_text(list("abcd"))
    expect(page.locator(".heading").first).to_have_text("4 inputs")


def test_copied_weights_fit_a_model_that_lists_a_layer_twice(opened):
    class Twice(MLP):
        def parameters(self):
            return [*super().parameters(), *self.layers[0].parameters()]

    model = Twice(2, [2, 1], seed=0)
    assert weights(opened(model, X, AMOUNTS)) == numbers_of(model)


def test_a_link_gives_its_name_weight_gradient_and_next_update(opened):
    model = MLP(2, [2, 1], activation="tanh", seed=1)
    optimizer = SGD(model.parameters(), 0.1, momentum=0.5)
    fit(model, X, AMOUNTS, optimizer=optimizer, steps=2, native=False)
    page, weight = opened(model, X, AMOUNTS, optimizer=optimizer), model.weight(4, 5)
    (total(map(nn.half_squared_error, map(model, X), AMOUNTS)) / len(X)).backward()
    before, gradient = weight.data, weight.grad
    optimizer.step()

    start, end = (page.locator(".tile").nth(unit).bounding_box() for unit in (3, 4))
    page.mouse.move((start["x"] + end["x"]) / 2 + 25, (start["y"] + end["y"]) / 2 + 37)
    tip = page.get_by_role("tooltip")
    expect(tip.locator("h3")).to_have_text(f"w{weight.label.sub}(3)")
    shown = numbers_in(" ".join(tip.locator("dd").all_inner_texts()))
    assert shown == pytest.approx([before, gradient, weight.data - before], rel=5e-3)

    page.mouse.move(0, 0)
    expect(tip).to_be_hidden()
    page.get_by_label("Network").focus()
    for key in ["ArrowRight"] * 5 + ["ArrowDown"] * 2:
        page.keyboard.press(key)
    expect(tip.locator("h3")).to_have_text(f"w{weight.label.sub}(3)")


def test_a_clicked_example_shows_its_z_a_and_delta(opened):
    model = net("sigmoid")()
    page = opened(model, X, AMOUNTS)
    x, y = page.evaluate("playground.output.spots[7]")
    page.get_by_label("Examples").click(position={"x": x, "y": y})
    expect(page.locator("#note")).to_contain_text("Row 7")
    run = model.forward(X[7])
    nn.half_squared_error(run.outputs, AMOUNTS[7]).backward()
    for j in range(3, 9):
        shown = numbers_in(page.locator(".numbers").nth(j - 1).inner_text())
        assert shown == pytest.approx([run.z(j).data, run.a(j).data, run.delta(j)], rel=0.05)


@pytest.mark.parametrize(("activation", "health"), [("relu", "dead"), ("tanh", "saturated")])
def test_a_unit_is_marked_only_if_it_is_stuck_for_every_example(opened, activation, health):
    rows = np.column_stack([np.arange(300) == 299, np.zeros(300)])
    model = MLP(2, [2, 1], activation=activation)
    model.set_parameters([0, 0, -20, 20.5, 0, -20, 1, 1, 0])  # the second wakes for the last row
    page = opened(model, rows, np.arange(300))
    assert page.locator(".badge").all_text_contents() == ["", "", health, "", ""]
    expect(page.locator("#note")).to_contain_text(f"1 {health} unit:")


def test_a_run_that_is_behind_a_constant_is_judged_in_fits_words(opened):
    model = MLP(2, [3, 1], seed=0)
    for unit in (3, 4, 5):
        model.bias(unit).data = -9
    options = {"optimizer": SGD(model.parameters(), 0.01)}
    page = opened(model, X, AMOUNTS + 1, **options)
    take_steps(page, 9)
    expect(page.locator("#note")).to_have_text("3 dead units: off for every example.")
    expect(page.locator("#note.warning")).to_have_count(0)
    take_steps(page, 1)
    with pytest.warns(nn.TrainingWarning):
        verdict = fit(model, X, AMOUNTS + 1, steps=10, **options).findings[0].message
    said = page.locator("#note.warning").inner_text().removeprefix("Step 10. ")
    assert said.partition(":")[0] == verdict.partition(":")[0]
    assert numbers_in(said)[:2] == pytest.approx(numbers_in(verdict)[:2], rel=5e-3)


def test_unscaled_data_is_named_as_the_cause_and_a_frame_names_the_axes(opened):
    frame = pd.DataFrame({"height": 170 + X[:, 0], "<u>pay": 1000 * np.arange(31.0, 43)})
    page = opened(net("tanh")(), frame, 2 * LABELS - 1)
    expect(page.locator("#note")).to_contain_text("The inputs reach 42,000")
    expect(page.locator(".name")).to_have_text(["height", "<u>pay"])
    expect(page.locator(".title")).to_have_text(["height →", "↑ <u>pay"])
    expect(page.locator("#classes > span")).to_have_text(["−1", "1"])


def test_a_loss_that_grows_after_the_rate_is_raised_gets_one_steady_note(opened):
    model, x = MLP(1, [8, 1], activation="tanh", seed=0), np.linspace(-3, 3, 40)
    page = opened(model, x, 20 + 15 * np.sin(x), optimizer=SGD(model.parameters(), 0.01))
    take_steps(page, 2000)
    best, note = numbers_in(page.locator("#training").inner_text())[0], page.locator("#note")
    type_rate(page, 3)
    take_steps(page, 12)
    expect(note).to_contain_text(f"has grown from {best:g}, at its best")
    expect(note).to_contain_text("after the rate was raised from 0.01 to 3")
    expect(note).not_to_contain_text("targets")
    page.get_by_label("Examples").press("ArrowRight")
    expect(note).to_contain_text(re.compile("has grown.*Row 0"))
    page.get_by_label("Examples").press("Escape")
    texts = page.evaluate("""async () => {
      const texts = new Set(), start = performance.now();
      playground.setPlaying(true);
      for (let k = 0; k < 20 && performance.now() < start + 3000; k++) {
        texts.add(byId("note").innerText);
        await new Promise(requestAnimationFrame);
      }
      return texts.size;
    }""")
    assert texts == 1


def test_outputs_and_parameters_go_by_the_names_in_the_users_code(opened):
    class Band(Module):
        def __init__(self):
            self.rate, self.ends = Value(0.5), [Value(-1), Value(1)]

        def __call__(self, x):
            return {"low": exp(self.rate * x) + self.ends[0], "<u>high": self.ends[1]}

    page = opened(Band(), X[:, 0], AMOUNTS, loss=lambda out, y: (sum(out.values()) - y) ** 2)
    expect(page.locator("#classes > span")).to_have_text(["low", "<u>high"])
    expect(page.locator(".chip > span")).to_have_text(["rate", "ends[0]", "ends[1]"])


def test_a_look_that_is_spread_over_frames_is_of_the_weights_that_it_began_with(opened):
    model, rows = net("tanh")(), RNG.normal(size=(300, 2))
    page = opened(model, rows, rows[:, 0])
    take_steps(page, 1)
    frames, (step, loss, _) = page.evaluate("""() => {
      playground.trainer.step();
      let frames = 1;
      for (; !playground.measure(0); frames++) playground.trainer.step();
      return [frames, playground.losses.points.at(-1)];
    }""")
    assert frames > 3
    assert step == 2
    assert loss == pytest.approx(fit(model, rows, rows[:, 0], steps=3, native=False).loss[2])


def test_a_deep_sigmoid_net_shows_why_it_stalls_and_the_advice_cures_it(opened):
    def trained(**kind):
        model = MLP(2, [4] * 8 + [1], seed=0, **kind)
        optimizer = SGD(model.parameters(), 0.1)
        page = opened(model, X, LABELS, loss=nn.binary_cross_entropy, optimizer=optimizer)
        take_steps(page, 1000)
        model.set_parameters(weights(page))
        return model, page

    model, page = trained(activation="sigmoid")
    expect(page.locator("#note")).to_contain_text("The gradient vanishes")
    expect(page.locator("#note")).to_contain_text("try tanh with init=xavier().")
    runs = [model.forward(x) for x in X]
    total(map(nn.binary_cross_entropy, (run.outputs for run in runs), LABELS)).backward()
    deltas = [[run.layer(layer).delta for run in runs] for layer in range(2, 11)]
    sizes = [np.sqrt(np.mean(np.square(layer))) for layer in deltas]
    assert numbers_in(page.locator("#bars").inner_text()) == pytest.approx(sizes, rel=0.05)
    assert numbers_in(page.locator("#training").inner_text())[0] > 0.6

    model, page = trained(activation="tanh", init=nn.xavier())
    expect(page.locator("#note")).not_to_contain_text("vanishes")
    assert numbers_in(page.locator("#training").inner_text())[0] < 0.2


@pytest.mark.parametrize(
    ("loss", "rate", "cause"),
    [
        (nn.half_squared_error, 50, "half_squared_error gave inf"),
        (lambda output, target: (output + 9).log(), 1, "is undefined: it needs x > 0"),
        (lambda output, target: (output * output * 0).sqrt(), 1, "has gradient NaN"),
    ],
)
def test_a_run_that_diverges_stops_where_fit_does_and_says_why(opened, loss, rate, cause):
    model = MLP(2, [1], seed=0)
    options = {"loss": loss, "optimizer": SGD(model.parameters(), rate)}
    page = opened(model, X, AMOUNTS, **options)
    page.get_by_label("Speed").select_option("full")
    button(page, "Play").click()
    with pytest.raises(nn.DivergenceError):
        fit(model, X, AMOUNTS, steps=1000, native=False, **options)
    expect(page.locator("#note")).to_contain_text(cause)
    expect(page.locator("#note")).to_contain_text(f"step {options['optimizer'].step_count + 1}:")
    expect(button(page, "Play")).to_be_visible()
    assert weights(page) == pytest.approx(numbers_of(model), rel=1e-9)


def test_a_schedule_that_falls_below_0_shows_no_such_rate(opened):
    model = net("tanh")()
    page = opened(model, X, AMOUNTS, optimizer=SGD(model.parameters(), lambda t: 0.15 - 0.1 * t))
    take_steps(page, 3)
    expect(page.locator("#note")).to_contain_text("before step 3: the schedule falls below 0")
    expect(page.get_by_label("Learning rate")).to_have_value("")


def test_a_schedule_that_runs_out_stops_the_run_until_a_rate_is_typed(opened):
    model = net("tanh")()
    page = opened(model, X, AMOUNTS, optimizer=SGD(model.parameters(), lambda t: (0.1, 0.2)[t]))
    take_steps(page, 3)
    expect(page.locator("#note")).to_contain_text("before step 3: the schedule has no rate")
    type_rate(page, 0.1)
    take_steps(page, 1)
    expect(page.locator("#steps")).to_have_text("3")


def test_it_plays_by_keyboard_and_rests_while_out_of_sight(opened):
    page = opened(net("tanh")(), X, AMOUNTS)
    button(page, "Play").press("Enter")
    expect(page.locator("#steps")).not_to_have_text("0")
    page.evaluate("document.body.style.marginTop = '3000px'; scrollTo(0, 0)")
    page.wait_for_function("() => !playground.inSight && !playground.frameIsDue")
    resting = page.locator("#steps").inner_text()
    page.evaluate(
        "async () => { for (const _ of 'frames') await new Promise(requestAnimationFrame) }"
    )
    assert page.locator("#steps").inner_text() == resting
    page.locator("#steps").scroll_into_view_if_needed()
    expect(page.locator("#steps")).not_to_have_text(resting)
    button(page, "Pause").press("Space")
    expect(button(page, "Play")).to_be_visible()


def test_the_weights_can_be_copied_whole_while_it_plays(opened):
    model = net("tanh")()
    page = opened(model, X, AMOUNTS)
    button(page, "Play").click()
    expect(page.locator("#steps")).not_to_have_text("0")
    page.get_by_label("Weights").click()
    assert len(weights(page)) == len(model.parameters())
    assert weights(page) != numbers_of(model)


SHAPES = {
    "one input": (lambda: MLP(1, [4, 3], seed=0), X[:, 0], CLASSES, nn.cross_entropy),
    "symmetry": (lambda: MLP(6, [2, 1], seed=0), *datasets.symmetry(), nn.half_squared_error),
    "pictures": (lambda: MLP(25, [30, 3], seed=0), RNG.random((12, 25)), CLASSES, nn.cross_entropy),
    "wide": (lambda: MLP(2, [48, 24, 1], seed=0), X, AMOUNTS, nn.half_squared_error),
    "custom": (Custom, X, AMOUNTS, nn.half_squared_error),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_fits_a_slide_and_a_phone_in_either_theme(opened, name):
    make, rows, targets, loss = SHAPES[name]
    page = opened(make(), rows, targets, loss=loss)
    assert page.evaluate("document.documentElement.scrollHeight") <= 720
    page.get_by_role("switch").check()
    page.get_by_label("Examples").press("ArrowRight")
    page.get_by_label("Network").press("ArrowRight")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 720})
    take_steps(page, 3)
    assert page.evaluate("colours.paper[0] < 128")
    edges = "[...document.querySelectorAll('.tile')].map((t) => t.getBoundingClientRect().right)"
    assert max(page.evaluate(edges)) <= 390 == page.evaluate("document.documentElement.scrollWidth")
    expect(page.locator("u")).to_have_count(0)  # a label stays text


@pytest.mark.parametrize(("width", "height"), [(1280, 570), (1200, 400), (844, 340), (390, 664)])
def test_the_controls_and_the_whole_note_are_in_view(opened, width, height):
    model = MLP(2, [4] * 8 + [1], activation="sigmoid", seed=0)
    options = {"loss": nn.binary_cross_entropy, "optimizer": SGD(model.parameters(), 0.1)}
    page = opened(model, *datasets.xor(), **options)
    page.set_viewport_size({"width": width, "height": height})
    take_steps(page, 50)
    for name in ["#play", "#note", "#plot", "#losses"] + ["#copy", "#bars"] * (width > 400):
        expect(page.locator(name)).to_be_in_viewport(ratio=0.99)
    assert page.locator("#note").evaluate("(note) => note.scrollHeight <= note.clientHeight")
    label = page.locator(".bar span").first
    assert label.evaluate("(label) => parseFloat(getComputedStyle(label).fontSize)") >= 10
