// A scene is what is on the stage: some boxes, and the frames that the slider runs through.
// There is one for the whole graph, one for the inside of each box, and one for each value's shares.
//
// A part is a node's number, or a folded box as page_data.py describes it. A move takes shares from
// a `giver` box to a `taker`. The turn is the frame at which the backward pass starts.

// How many of an opened box's inputs get boxes of their own. Single ops are allowed more, so that
// each of their edges is a step.
const mostApart = (opened) => (opened.parts.some(isFolded) ? 10 : 26);

const isFolded = (part) => typeof part !== "number";

function membersOf(part) {
  if (!isFolded(part)) return [nodes[part]];
  return (part.members ??= (part.parts ?? part.held).flatMap(membersOf).sort((a, b) => a.number - b.number));
}

// Notes the folded boxes that each node is in, outermost first.
function noteWhere(parts, where = []) {
  for (const part of parts) {
    if (isFolded(part)) noteWhere(part.parts ?? part.held, [...where, part]);
    else nodes[part].where = where;
  }
}

function boxFor(part, members = membersOf(part)) {
  const inside = new Set(members);
  const isReadOutside = (node) => node === root || "elsewhere" in node || node.uses.some((use) => !inside.has(use.node));
  const outputs = members.filter(isReadOutside);
  const folded = isFolded(part);
  return { part, members, outputs, folded, first: outputs[0], results: outputs.length, given: members.every((node) => !node.kind) };
}

const valueText = (box) => box.value ?? spreadText(box.outputs.map((node) => node.value));

// What an opened box reads from outside. Many inputs are shown by the boxes that they come from.
function boxesFeeding(opened) {
  const inside = new Set(membersOf(opened));
  const sources = new Set([...inside].flatMap((node) => node.edges.map((edge) => edge.source)));
  const inputs = [...sources].filter((node) => node && !inside.has(node));
  const around = membersOf(opened)[0].where;
  const groups = new Map();
  for (const node of inputs) {
    const from = (inputs.length > mostApart(opened) && node.where.find((part) => !around.includes(part))) || node.number;
    (groups.get(from) ?? groups.set(from, []).get(from)).push(node);
  }
  return [...groups].map(([from, members]) => {
    const part = members.length > 1 ? { title: from.title, notes: [counted(members.length, "value")] } : members[0].number;
    return { ...boxFor(part, members), given: true, outside: true };
  });
}

// The whole graph, or with `opened` the inside of that box.
function graphScene(opened) {
  const boxes = opened ? [...boxesFeeding(opened), ...opened.parts.map((part) => boxFor(part))] : data.top.map((part) => boxFor(part));
  const boxOf = new Map();
  boxes.forEach((box, number) => {
    box.number = number;
    for (const node of box.members) boxOf.set(node, box);
  });
  const moves = data.outline && !opened ? movesAsSent(boxes) : movesAmong(boxes, boxOf);
  return { opened, boxes, boxOf, moves, links: moves.filter((move) => move.giver !== move.taker), frames: framesFor(boxes, moves) };
}

function framesFor(boxes, moves) {
  return [
    { phase: "Start" },
    ...boxes.filter((box) => !box.given).map((box) => ({ phase: "Forward", box })),
    { phase: "Backward", isTurn: true },
    ...moves.map((move) => ({ phase: "Backward", move })),
    { phase: "Done" },
  ];
}

// As in moves.py: a move is one edge between two plain boxes, or all the edges between any others.
function movesAmong(boxes, boxOf) {
  const isHere = (node) => boxOf.has(node) && !boxOf.get(node).outside;
  const [totals, waiting, bundles] = [new Map(), new Map(), new Map()];
  for (const node of boxOf.keys()) {
    // Shares from outside the scene have arrived before it starts.
    const earlier = node.uses.filter((edge) => !isHere(edge.node));
    const seed = node === root ? 1 : node.elsewhere;
    waiting.set(node, node.uses.length - earlier.length);
    if (earlier.length || seed !== undefined) {
      totals.set(node, waiting.get(node) ? (seed ?? 0) + sum(earlier.map((edge) => edge.share)) : node.gradient);
    }
  }
  const edges = [...boxOf.keys()].filter(isHere).flatMap((node) => node.edges);
  for (const edge of edges.filter(({ source }) => source).sort(inBackwardOrder)) {
    const [giver, taker] = [boxOf.get(edge.node), boxOf.get(edge.source)];
    const key = [giver.number, taker.number, giver.folded || taker.folded || edge.position].join();
    (bundles.get(key) ?? bundles.set(key, { giver, taker, all: [] }).get(key)).all.push(edge);
  }
  function stateOf(box) {
    const known = box.outputs.filter((node) => totals.has(node)).map((node) => totals.get(node));
    return { gradient: known.length ? spread(known, true) : null, waiting: sum(box.outputs.map((node) => waiting.get(node))) };
  }
  for (const box of boxes) box.atTurn = stateOf(box);

  // A box finishes what goes on inside it before it passes anything on.
  const ordered = [...bundles.values()].sort((a, b) => b.giver.number - a.giver.number || (b.giver === b.taker) - (a.giver === a.taker));
  const moves = ordered.map(({ giver, taker, all }) => {
    const edge = all.reduce((best, each) => (sizeOf(each.share) > sizeOf(best.share) ? each : best));
    const before = totals.get(edge.source);
    for (const { source, share } of all) {
      waiting.set(source, waiting.get(source) - 1);
      totals.set(source, waiting.get(source) ? (totals.get(source) ?? 0) + share : source.gradient);
    }
    const others = sum(all.filter((each) => each !== edge && each.source === edge.source).map((each) => each.share));
    const [total, isPartial] = [totals.get(edge.source), waiting.get(edge.source) > 0];
    return { giver, taker, edge, edges: all.length, before, others, total, isPartial, ...stateOf(taker) };
  });
  // Inside a plain sum every share is the same, and there is nothing to show.
  return moves.filter(({ giver, taker }) => giver !== taker || !giver.members.every((node) => node.kind?.adds));
}

// The outline of a graph that is too large for the page comes with its moves.
function movesAsSent(boxes) {
  data.outline.boxes.forEach((sent, number) => {
    const atTurn = { gradient: boxes[number].members.includes(root) ? spread([1], true) : null, waiting: 0 };
    Object.assign(boxes[number], sent, { first: nodes[sent.first], atTurn });
  });
  return data.outline.moves.map(({ giver, taker, node, position, sums, ...rest }) => {
    const [before, others, total] = sums.map((x) => (x === null ? undefined : Number(x)));
    const edge = nodes[node].edges[position];
    return { ...rest, giver: boxes[giver], taker: boxes[taker], edge, before, others, total, isPartial: rest.waiting > 0 };
  });
}

// Each share that reaches one value, in the order of the forward pass, and then their sum.
function sharesScene(followed) {
  const taker = boxFor(followed.number);
  let running = followed === root ? 1 : followed.elsewhere;
  const moves = followed.uses.map((edge, place) => {
    const [before, waiting] = [running, followed.uses.length - place - 1];
    running = waiting ? (running ?? 0) + edge.share : followed.gradient;
    return { giver: boxFor(edge.node.number), taker, edge, edges: 1, before, others: 0, total: running, waiting, isPartial: waiting > 0 };
  });
  return { followed, boxes: [], boxOf: new Map(), moves, frames: [...moves.map((move) => ({ phase: "Share", move })), { phase: "Sum" }] };
}

// Whether the rule of a learner's own class goes wrong at this frame.
const isToBlame = ({ move }) => !nudge.isMoved && !quiz.isOn() && Boolean(move?.edge) && String([move.edge.node.number, move.edge.source.number]) === String(data.blamed);

const boxesIn = ({ box, move }) => (move ? [move.giver, move.taker] : box ? [box] : []);
