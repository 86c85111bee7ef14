// Runs what graph_script.py wrote, forward and backward, on up to `room` examples at once.
// A node's numbers start at `places[node]`. With room for one example, that is the node's number.
class Graph {
  constructor({ kinds, code, leaves }, room = 1) {
    const SHARED_LEAF = -1;
    const places = [],
      at = [],
      starting = [];
    this.steps = []; // one for each node that an op makes, or several for a long weighted sum
    this.stepOf = [];
    let size = 0;
    for (let read = 0; read < code.length;) {
      const kind = code[read++],
        [arity, forward, backward, carriesOn] = kinds[kind] ?? [];
      if (!carriesOn) {
        places.push(size);
        size += kind === SHARED_LEAF ? 1 : room;
      }
      const node = places.length - 1;
      if (kind < 0) {
        starting.push(places[node]);
        continue;
      }
      this.steps.push((this.stepOf[node] = { node, arity, forward, backward, p: at.length }));
      at.push(places[node]);
      for (let k = 0; k < arity; k++) at.push(places[node - code[read++]]);
    }
    this.room = room;
    this.places = Int32Array.from(places);
    this.at = Int32Array.from(at);
    this.values = new Float64Array(size);
    this.gradients = new Float64Array(size);
    starting.forEach((place, leaf) => (this.values[place] = leaves[leaf]));

    this.failure = null; // the first place where Python would have raised
    this.fail = (trouble, example, operands) => {
      if (!this.failure && !operands.some(Number.isNaN)) {
        this.failure = { node: this.running, example, operands };
        this.overflowed = trouble === Real.OVERFLOW;
      }
      return NaN;
    };
  }

  // Gives the first node that has no result, or -1. Such a node is NaN, and the pass goes on.
  forward(count = 1, lastNode = Infinity) {
    const { steps, values, gradients, at, fail } = this;
    this.failure = null;
    for (let s = 0; s < steps.length && steps[s].node <= lastNode; s++) {
      this.running = steps[s].node;
      steps[s].forward(values, gradients, at, steps[s].p, count, fail);
    }
    return this.failure ? this.failure.node : -1;
  }

  // A shared leaf's gradient is the sum over the examples.
  backward(root, count = 1, upstream = 1) {
    const { steps, values, gradients, at } = this;
    gradients.fill(-0);
    for (let e = 0; e < count; e++) gradients[this.places[root] + e] = upstream;
    for (let s = steps.length - 1; s >= 0; s--) {
      steps[s].backward?.(values, gradients, at, steps[s].p, count);
    }
  }

  reached(node) {
    return !Object.is(this.gradients[this.places[node]], -0);
  }

  // The local slopes, with null for a closed edge: the shares that an upstream gradient of 1 gives.
  slopes(node) {
    const step = this.stepOf[node];
    if (!step) return [];
    const places = this.at.subarray(step.p, step.p + step.arity + 1);
    const values = Float64Array.from(places, (place) => this.values[place]);
    const shares = values.map((_, k) => (k ? -0 : 1));
    step.backward?.(
      values,
      shares,
      places.map((_, k) => k),
      0,
      1,
    );
    return Array.from(shares.subarray(1), (share) => (Object.is(share, -0) ? null : share));
  }
}
