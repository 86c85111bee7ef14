// The graph that page_data.py sent, and the backward pass over it.
//
// A node has a `value`, a `name` and, unless it is a leaf, a `kind` with its formulas. It has an
// edge for each operand: the `source` node (null for a constant), the number that was `read`, and
// the `slope` (null if the edge is closed). `uses` are the edges that lead from it to other nodes.

let data, nodes, root;

function readGraph(sent) {
  data = sent;
  let next = 0;
  nodes = [];
  data.kind.forEach((place, number) => {
    const kind = data.kinds[place] ?? null;
    const node = { number, kind, value: Number(data.value[number]), name: data.name[number], uses: [] };
    [node.mark, node.example] = [data.mark[number], data.example[number]];
    node.isLeaf = place >= 0 && !kind; // at -1, the page holds its value and not how it was made
    node.edges = (kind?.rules ?? []).map((_, position) => {
      const [back, read, slope] = [data.from[next], data.read[next], data.slope[next++]];
      const source = back ? nodes[number - back] : null;
      return { node, position, source, read: read === null ? source.value : Number(read), slope };
    });
    for (const edge of node.edges) {
      if (Array.isArray(edge.slope)) edge.slope = node.edges[edge.position + edge.slope[0]].read;
      else if (edge.slope !== null) edge.slope = Number(edge.slope);
      edge.source?.uses.push(edge);
    }
    nodes.push(node);
  });
  root = nodes[data.root];
  for (const [number, gradient] of data.learners) nodes[number].learners = Number(gradient);
  for (const [number, share] of data.outline?.elsewhere ?? []) nodes[number].elsewhere = Number(share);
  passBack();
}

// Adds in the order that `backward()` does, so the gradients are the same to the last bit.
function passBack() {
  for (const node of nodes) {
    node.reached = node === root || "elsewhere" in node;
    node.gradient = node === root ? 1 : (node.elsewhere ?? 0);
  }
  for (const node of nodes.toReversed()) {
    for (const edge of node.edges) {
      const passes = edge.source && node.reached && edge.slope !== null;
      edge.share = passes ? node.gradient * edge.slope : 0;
      if (passes) [edge.source.gradient, edge.source.reached] = [edge.source.gradient + edge.share, true];
    }
  }
}

const operandsOf = (node) => node.edges.map((edge) => edge.read);
const inBackwardOrder = (a, b) => b.node.number - a.node.number || a.position - b.position;

// What one of the ops in OPS gives, or undefined if it could not be written as JavaScript.
const calculators = [];
function calculate(op, operands) {
  if (!OPS[op] || operands.includes(undefined)) return undefined;
  const calculator = (calculators[op] ??= new Graph(OPS[op]));
  calculator.values.set(operands);
  calculator.forward();
  return calculator.values[operands.length];
}
