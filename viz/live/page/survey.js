// Measures the model as it stands: on all the data, across the plane, and on one example.
class Survey {
  constructor(setup) {
    this.setup = setup;
    this.model = new Model(setup, 128);
    this.rows = Int32Array.from({ length: setup.examples + setup.heldOut }, (_, row) => row);
    this.outputs = setup.outputs.map(() => new Float64Array(this.rows.length));
    this.losses = new Float64Array(this.rows.length);

    // With one input or two, each output and each unit is also drawn over the whole range.
    if (!setup.axes) return;
    const affordable = Math.floor(Math.sqrt(1.2e6 / this.model.at.length) / 2) * 2;
    this.side = setup.axes === 1 ? 160 : Math.max(24, Math.min(56, affordable));
    const nodes = [...setup.outputs, ...setup.curves, ...setup.units.map((unit) => unit.a)];
    this.maps = new Map(nodes.map((node) => [node, new Float64Array(this.side ** setup.axes)]));
  }

  // It pauses after each batch, so that a large model can be measured over several frames.
  *measure(weights) {
    const { examples, heldOut, units } = this.setup;
    this.model.weights.set(weights);
    // Each unit is "dead", "saturated" or "": under suspicion until an example clears it.
    const health = units.map((unit) => (unit.activation.length ? "dead" : ""));
    const training = yield* this.score(0, examples, health);
    this.heldOut = heldOut ? yield* this.score(examples, examples + heldOut) : null;
    Object.assign(this, { training, health });
    this.measureDeltas();
    if (this.maps) yield* this.fillMaps();
  }

  // The mean square of each unit's δ, over as many examples as fit at once, evenly spread.
  measureDeltas() {
    const { model, setup } = this,
      count = Math.min(model.room, setup.examples);
    model.load(
      Int32Array.from({ length: count }, (_, e) => (e * setup.examples) / count),
      0,
      count,
    );
    model.forward(count, setup.loss);
    model.backward(setup.loss, count);
    const meanSquare = (z) =>
      this.numbersOf(z, count, model.gradients).reduce((sum, δ) => sum + δ * δ, 0) / count;
    this.squaredDeltas = setup.units.map(({ z }) => (z === null ? 0 : meanSquare(z)));
  }

  // One node's numbers for the examples that were run last.
  numbersOf(node, count, numbers = this.model.values) {
    return numbers.subarray(this.model.places[node], this.model.places[node] + count);
  }

  *score(first, end, health = []) {
    const { model, setup } = this;
    let loss = 0,
      right = 0;
    for (let start = first; start < end; start += model.room) {
      const count = Math.min(model.room, end - start);
      model.load(this.rows, start, count);
      model.forward(count, Math.max(setup.loss, ...setup.outputs));
      this.losses.set(this.numbersOf(setup.loss, count), start);
      setup.outputs.forEach((node, k) => this.outputs[k].set(this.numbersOf(node, count), start));
      this.clearSuspects(health, count);
      yield;
    }
    if (first === 0 && setup.classes) this.chooseCut();
    for (let row = first; row < end; row++) {
      loss += this.losses[row];
      if (setup.classes) right += this.answer(this.outputs, row) === setup.classes.labels[row];
    }
    return { loss: loss / (end - first), accuracy: right / (end - first) };
  }

  // As in plot_boundary: the cut that gets the most training examples right, and then clearly right.
  chooseCut() {
    const { classes, examples } = this.setup,
      outputs = this.outputs[0].subarray(0, examples);
    const past = (cut, by) => outputs.filter((y, row) => (classes.labels[row] ? y - cut : cut - y) > by).length,
      right = (cut) => past(cut, 0) + past(cut, classes.clearly) / (examples + 1);
    this.cut = classes.cuts.reduce((best, cut) => (right(cut) > right(best) ? cut : best));
  }

  // The class that the model picks at one place in these outputs. A tie goes to the first.
  answer(outputs, place) {
    if (outputs.length === 1) return +(outputs[0][place] > this.cut);
    return outputs.reduce(
      (best, output, k) => (output[place] > outputs[best][place] ? k : best),
      0,
    );
  }

  // How far one class is ahead of the best of the others, at one place in these outputs.
  lead(outputs, place, label) {
    if (outputs.length === 1)
      return (outputs[0][place] - this.cut) * (label ? 1 : -1);
    let best = -Infinity;
    for (let k = 0; k < outputs.length; k++)
      if (k !== label) best = Math.max(best, outputs[k][place]);
    return outputs[label][place] - best;
  }

  // A unit is dead if it is closed for every example, and saturated if it is flat for every one.
  clearSuspects(health, count) {
    const { model, setup } = this,
      { values, gradients, at } = model;
    health.forEach((state, u) => {
      if (!state) return;
      const { z, a, activation } = setup.units[u];
      for (const node of [z, ...activation]) {
        this.numbersOf(node, count, gradients).fill(node === a ? 1 : -0);
      }
      for (const node of [...activation].reverse()) {
        model.stepOf[node].backward?.(values, gradients, at, model.stepOf[node].p, count);
      }
      const slopes = this.numbersOf(z, count, gradients);
      if (slopes.some((slope) => !(Math.abs(slope) < setup.judging.flat))) health[u] = "";
      else if (slopes.some((slope) => !Object.is(slope, -0))) health[u] = "saturated";
    });
  }

  // A map is read like a page: from the top left, row by row.
  *fillMaps() {
    const { model, side, maps, setup } = this,
      [across, up] = setup.ranges;
    const size = side ** setup.axes,
      lastNode = Math.max(...maps.keys());
    for (let start = 0; start < size; start += model.room) {
      const count = Math.min(model.room, size - start);
      for (let e = 0; e < count; e++) {
        const column = (start + e) % side,
          row = Math.floor((start + e) / side);
        model.values[e] = across[0] + ((across[1] - across[0]) * column) / (side - 1);
        if (setup.axes === 2)
          model.values[model.room + e] = up[1] - ((up[1] - up[0]) * row) / (side - 1);
      }
      model.forward(count, lastNode);
      for (const [node, map] of maps) map.set(this.numbersOf(node, count), start);
      yield;
    }
  }

  // One example's loss, and each unit's z, a and δ: the slope of that loss with respect to z.
  example(row) {
    const { model, setup } = this,
      valueOf = (node) => model.values[model.places[node]];
    model.load(this.rows, row, 1);
    model.forward(1);
    model.backward(setup.loss);
    const units = setup.units.map(({ z, a }) =>
      z === null
        ? { a: valueOf(a) }
        : { z: valueOf(z), a: valueOf(a), δ: model.gradients[model.places[z]] },
    );
    return { row, loss: valueOf(setup.loss), outputs: setup.outputs.map(valueOf), units };
  }
}
