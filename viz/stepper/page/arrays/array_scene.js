// The scene of a graph of arrays, from what array_data.py sent: a box for each array, and a move
// for each matrix rule.

function arrayScene() {
  const numbers = data.grids.map((packed) => new Float64Array(Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0)).buffer));
  const gridOf = (sent) => sent && { ...sent, numbers: numbers[sent.numbers] };
  const boxes = data.top.map((part, number) => {
    const array = { ...part.array, values: gridOf(part.array.values), gradient: gridOf(part.array.gradient) };
    const members = membersOf(part);
    return { number, part, array, members, given: !array.forward, atTurn: { total: members.includes(root) && array.gradient } };
  });
  for (const box of boxes) {
    box.inputs = box.array.inputs.map((number) => boxes[number]);
    nameEntries(box.array);
    box.outputs = box.members.filter((node) => node.entry);
  }

  const totals = new Map();
  const lastMoves = new Map(data.rules.map((rule) => [rule.source, rule]));
  const moves = data.rules.map((sent) => {
    const [giver, taker] = [boxes[sent.result], boxes[sent.source]];
    const rule = { ...sent, factors: sent.factors.map(gridOf), product: gridOf(sent.product) };
    const waiting = lastMoves.get(sent.source) !== sent;
    const sums = totals.get(taker)?.numbers.slice() ?? new Float64Array(taker.array.values.numbers.length);
    rule.product.numbers.forEach((x, index) => (sums[targetOf(rule, index)] += x));
    totals.set(taker, waiting ? { shape: taker.array.values.shape, numbers: sums } : taker.array.gradient);
    return { giver, taker, rule, total: totals.get(taker), waiting, edges: 2 };
  });
  const ofData = boxes.flatMap((giver) => giver.inputs.filter((taker) => !taker.array.gradient).map((taker) => ({ giver, taker })));
  const grids = [...boxes.map((box) => box.array.values), ...moves.flatMap(({ rule }) => rule.factors)];
  main.style.setProperty("--rows", Math.max(2, ...grids.map((grid) => (showsNumbers(grid) ? rowsOf(grid) : 6)))); // the working's height
  return { hasArrays: true, boxes, moves, links: [...moves, ...ofData], frames: framesFor(boxes, moves) };
}

// The entry of the source that an entry of a rule's product is added to.
const targetOf = (rule, index) => rule.targets?.[index] ?? index;

// An entry of an unnamed result reads (W @ x)[1], and not v with a number.
function nameEntries({ text, entries, values }) {
  entries.forEach((number, index) => {
    const node = nodes[number];
    if (!node) return;
    node.entry = (/^[^ ]+$/.test(text) ? text : `(${text})`) + subscriptText(index, values.shape);
    if (values.shape.length && Array.isArray(node.name) && node.name[0] === "v") node.name = node.entry;
  });
}

// The scalar ops that made one entry: it, and the products and partial sums that it swallowed.
function partFor(node) {
  const found = new Set([node]);
  for (const each of found) {
    for (const { source } of each.edges) if (source && !source.entry && source.where[0] === node.where[0]) found.add(source);
  }
  return { title: node.entry, notes: [], parts: [...found].map(({ number }) => number).sort((a, b) => a - b) };
}

// Boxes hold many numbers, so theirs have a digit less than the working's.
const boxDigits = () => Math.max(Math.min(data.digits, 2), data.digits - 1);

function arrayBoxHtml(box, scene) {
  const { element, values, gradient } = box.array;
  const small = [gradient, ...scene.moves.filter((move) => move.taker === box).map((move) => move.total)].filter((grid) => grid && showsNumbers(grid));
  box.cellWidth = Math.max(1, ...small.flatMap((grid) => Array.from(grid.numbers, (x) => numberText(x, boxDigits()).length - 0.8)));
  return [`${math(element)} ${shapeNote(values.shape)}`, `<span class="value">${gridHtml(values, { digits: boxDigits() })}</span>`];
}

function arrayGradientHtml({ array, cellWidth }, { total, waiting } = {}) {
  if (!array.gradient) return "";
  const grid = gridHtml(total || array.gradient, { digits: boxDigits(), coloured: true, isShown: () => total, width: cellWidth });
  return `<small>${total && waiting ? "so far" : "grad"}</small>${grid}`;
}
