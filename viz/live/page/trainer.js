// Trains the page's copy of the model. It always holds the gradient of the step that comes next,
// so the gradients and updates on show are the very ones that Step will use.

// A Graph whose first leaves are one example's numbers, and whose next are the parameters.
class Model extends Graph {
  constructor(setup, room) {
    super(setup.graph, room);
    const first = this.places[setup.width],
      end = first + setup.names.length;
    this.table = setup.table;
    this.width = setup.width;
    this.weights = this.values.subarray(first, end);
    this.weightGradients = this.gradients.subarray(first, end);
  }

  load(rows, start, count) {
    const { values, table, width, room } = this;
    for (let e = 0; e < count; e++) {
      const row = rows[start + e] * width;
      for (let k = 0; k < width; k++) values[k * room + e] = table[row + k];
    }
  }
}

class Trainer {
  constructor(setup) {
    this.setup = setup;
    this.model = new Model(setup, Math.min(setup.batches.size, 64));
    this.batches = new Batches(setup.batches, setup.examples);
    this.weights = this.model.weights;
    this.gradient = new Float64Array(this.weights.length);
    this.steps = 0;
    this.chosenRate = null; // the reader's, in place of the optimiser's own

    // For each parameter that the optimiser holds: its weight, and then its memory.
    this.trained = Int32Array.from(setup.optimizer.trained);
    this.state = Float64Array.from(setup.optimizer.state);
    this.proposed = this.state.slice();
    this.stride = this.state.length / this.trained.length;
    this.settings = Float64Array.from(setup.optimizer.settings[0][1]);
    this.change = 0; // the last of the settings' changes that is in force

    // Only the default optimiser has checkpoints. Its last setting shortens its steps.
    this.checkpoints = structuredClone(setup.optimizer.checkpoints);
    this.shortening = this.settings.at(-1) || 1;
    this.setbacks = 0;
    this.rows = this.batches.next();
    this.findGradient();
  }

  findGradient() {
    const { model, gradient, setup, rows } = this;
    this.trouble = "";
    for (let start = 0; start < rows.length; start += model.room) {
      const count = Math.min(model.room, rows.length - start),
        losses = model.places[setup.loss];
      model.load(rows, start, count);
      let bad = model.forward(count, setup.loss) < 0 ? -1 : model.failure.example;
      for (let e = 0; e < count && bad < 0; e++) {
        if (!Number.isFinite(model.values[losses + e])) bad = e;
      }
      if (bad >= 0) this.trouble ||= `on row ${rows[start + bad]}, ${this.describe(bad)}`;
      model.backward(setup.loss, count, 1 / rows.length);
      if (start === 0) gradient.set(model.weightGradients);
      else for (let k = 0; k < gradient.length; k++) gradient[k] += model.weightGradients[k];
    }
  }

  // The first thing that went wrong for one example of the batch, as HTML.
  describe(example) {
    const { model, setup } = this,
      valueOf = (node) => model.values[model.places[node] + example];
    if (!model.failure) {
      const { node } = model.steps.find((step) => !Number.isFinite(valueOf(step.node)));
      return `${setup.ops[node]} gave ${shown(valueOf(node))}`;
    }
    const { node, operands } = model.failure,
      name = setup.ops[node],
      needs = setup.domains[name];
    const cause = model.overflowed ? "is too large for a float" : "is undefined";
    const call = `${name} of ${operands
      .slice(0, 4)
      .map((x) => shown(x))
      .join(", ")}`;
    return `${call} ${cause}${needs && !model.overflowed ? `: it needs ${needs}` : ""}`;
  }

  // The next step's rate, or NaN if the schedule has none.
  get rate() {
    const { schedule, settings, known, stepsBefore } = this.setup.optimizer;
    if (this.chosenRate !== null) return this.chosenRate;
    if (schedule) return schedule(stepsBefore + this.steps);
    return this.steps < (known ?? Infinity) ? settings[this.change][1][0] : NaN;
  }

  // Works out the next step without taking it, and says whether all its numbers are finite.
  propose() {
    const { update, stepsBefore } = this.setup.optimizer;
    this.settings[0] = this.rate;
    if (this.checkpoints) this.settings[this.settings.length - 1] = this.shortening;
    const step = stepsBefore + this.steps + 1;
    return update(this.state, this.proposed, this.gradient, this.trained, this.settings, step);
  }

  nextUpdate(parameter) {
    const place = this.trained.indexOf(parameter) * this.stride;
    this.propose();
    return place < 0 ? 0 : this.proposed[place] - this.state[place];
  }

  // Why the next step cannot be taken, if it cannot.
  obstacle() {
    const { trained, stride, setup } = this;
    if (this.trouble || this.propose()) return this.trouble;
    const k = trained[Math.floor(this.proposed.findIndex((x) => !Number.isFinite(x)) / stride)];
    return `${setup.names[k]} = ${shown(this.weights[k])} has gradient ${shown(this.gradient[k])}`;
  }

  adopt(state) {
    const { trained, weights, stride } = this;
    this.state = state;
    for (let j = 0; j < trained.length; j++) weights[trained[j]] = state[j * stride];
  }

  // These two follow nn/training/checkpoints.py.
  keepCheckpoint(count) {
    const kept = this.checkpoints;
    kept.weights.push(Array.from(this.trained, (k) => this.weights[k]));
    kept.weights.splice(kept.pinned, kept.weights.length - kept.pinned - kept.latestKept);
    kept.due = count + Math.max(1, Math.floor((count - kept.restarted) / 2));
  }

  // Takes up the latest checkpoint at which `works()`. If there is none, changes nothing.
  goBack(works) {
    const { checkpoints: kept, state, shortening, stride } = this,
      count = this.setup.optimizer.stepsBefore + this.steps;
    if (!kept || !count) return false;
    this.shortening = shortening * kept.shortening < kept.shortest ? 0 : shortening * kept.shortening;
    for (let place = kept.weights.length - 1; place >= 0; place--) {
      this.adopt(state.map((_, k) => (k % stride ? 0 : kept.weights[place][k / stride])));
      this.findGradient();
      if (!works()) continue;
      kept.weights.length = place + 1;
      Object.assign(kept, { pinned: place + 1, restarted: count, due: count + 1 });
      this.setbacks++;
      return true;
    }
    this.shortening = shortening;
    this.adopt(state);
    this.findGradient();
    return false;
  }

  // Takes one step, or changes nothing and gives the reason.
  step() {
    const { rate, setup } = this,
      count = setup.optimizer.stepsBefore + this.steps;
    if (!(rate >= 0 && rate < Infinity))
      return `the schedule ${rate < 0 ? "falls below 0" : "has no rate"} from here on. Type a rate to carry on.`;
    if (count >= this.checkpoints?.due) this.keepCheckpoint(count);
    const obstacle = this.obstacle();
    if (obstacle && !this.goBack(() => !this.obstacle())) return this.diverged(obstacle);
    const { state, proposed } = this;
    this.adopt(proposed);
    this.proposed = state;
    this.steps++;
    const coming = setup.optimizer.settings[this.change + 1];
    if (coming?.[0] === this.steps) {
      this.change++;
      this.settings.set(coming[1]);
    }
    this.rows = this.batches.next();
    this.findGradient();
    return "";
  }

  diverged(cause) {
    const advice = !this.steps
      ? "No weight has changed yet, so look at the data and the starting weights."
      : this.checkpoints
        ? "It fails at the starting weights too."
        : `These are the last finite weights. Set a smaller rate than ${shown(this.rate)}, and Reset.`;
    return `${cause}. ${advice}`;
  }
}
