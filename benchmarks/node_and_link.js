// The peer for the playground: a network of node and link objects, which is how TensorFlow
// Playground is built. It takes one example at a time, gathers the gradients on the links, and
// updates after a batch. Hidden units and the output share one activation's form: a value and a
// slope, each a function of z. The loss is half the squared error.
const ACTIVATIONS = {
  tanh: {
    value: Math.tanh,
    slope: (z) => {
      const a = Math.tanh(z);
      return 1 - a * a;
    },
  },
  relu: { value: (z) => Math.max(0, z), slope: (z) => (z > 0 ? 1 : 0) },
  linear: { value: (z) => z, slope: () => 1 },
};

class ObjectNetwork {
  // `numbers` are in the order of an MLP's parameters().
  constructor(sizes, activation, numbers) {
    let next = 0;
    this.layers = [];
    sizes.forEach((size, depth) => {
      const before = this.layers.at(-1) ?? [],
        kind = ACTIVATIONS[depth === sizes.length - 1 ? "linear" : activation];
      const makeNode = () => {
        const node = {
          kind,
          into: [],
          from: [],
          bias: 0.5,
          z: 0.5,
          a: 0.5,
          delta: 0.5,
          gradient: 0,
        };
        for (const source of before) {
          const link = { source, target: node, weight: numbers[next++], gradient: 0 };
          node.into.push(link);
          source.from.push(link);
        }
        if (depth) node.bias = numbers[next++];
        return node;
      };
      this.layers.push(Array.from({ length: size }, makeNode));
    });
  }

  learnFrom(x, target) {
    const { layers } = this;
    for (let i = 0; i < x.length; i++) layers[0][i].a = x[i];
    for (let depth = 1; depth < layers.length; depth++) {
      for (const node of layers[depth]) {
        let z = node.bias;
        for (const link of node.into) z += link.weight * link.source.a;
        node.z = z;
        node.a = node.kind.value(z);
      }
    }
    for (let depth = layers.length - 1; depth > 0; depth--) {
      for (const node of layers[depth]) {
        let upstream = node.from.length ? 0 : node.a - target;
        for (const link of node.from) upstream += link.weight * link.target.delta;
        node.delta = upstream * node.kind.slope(node.z);
        node.gradient += node.delta;
        for (const link of node.into) link.gradient += node.delta * link.source.a;
      }
    }
  }

  update(rate, batch) {
    for (let depth = 1; depth < this.layers.length; depth++) {
      for (const node of this.layers[depth]) {
        node.bias -= (rate / batch) * node.gradient;
        node.gradient = 0;
        for (const link of node.into) {
          link.weight -= (rate / batch) * link.gradient;
          link.gradient = 0;
        }
      }
    }
  }

  // The rows are taken in order, as Playground takes them.
  train(X, Y, steps, batch, rate) {
    for (let step = 0, row = 0; step < steps; step++) {
      for (let e = 0; e < batch; e++, row = (row + 1) % X.length) this.learnFrom(X[row], Y[row]);
      this.update(rate, batch);
    }
  }

  parameters() {
    return this.layers
      .slice(1)
      .flat()
      .flatMap((node) => [...node.into.map((link) => link.weight), node.bias]);
  }
}
