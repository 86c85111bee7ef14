// Nudge: change a leaf, and both passes run again on the op table's JavaScript (viz/live).

// The sum of some terms, or 0 if it is no more than the rounding error in numbers like `sizes`.
function beyondRounding(terms, sizes = terms) {
  return Math.abs(sum(terms)) < Number.EPSILON * sum(sizes.map(Math.abs)) ? 0 : sum(terms);
}

const nudge = {
  isMoved: false,
  trouble: "",

  start() {
    // If a leaf's .data changed midway through the forward pass, no one number stands for it.
    const isOnePass = nodes.every((node) => node.uses.every((edge) => Object.is(edge.read, node.value) || edge.read === node.value));
    if (!WHOLE_GRAPH || !isOnePass || nodes.length === 1) return;
    nudge.graph = new Graph(WHOLE_GRAPH);
    nudge.original = nodes.map(({ value, gradient, edges }) => ({ value, gradient, slopes: edges.map((edge) => edge.slope) }));
    const byName = (a, b) => nameText(a).localeCompare(nameText(b), "en", { numeric: true });
    nudge.fields = new Map(nodes.filter((node) => node.isLeaf).sort(byName).map((leaf) => [leaf, nudge.rowFor(leaf)]));
    $("nudge").hidden = false;
    $("nudge").onclick = () => {
      $("nudging").hidden = !$("nudging").hidden;
      $("nudge").setAttribute("aria-expanded", !$("nudging").hidden);
    };
    $("restore").onclick = () => {
      for (const [leaf, set] of nudge.fields) set(nudge.original[leaf.number].value);
      nudge.run();
      nudge.releaseKeys();
    };
  },

  // A field or a slider that kept the focus would take the arrow keys, which should step.
  releaseKeys: () => $("nudge").focus({ preventScroll: true }),

  // Gives a function that sets the row's number.
  rowFor(leaf) {
    const row = add($("leaves"), "div");
    add(row, "span").innerHTML = math(nameElement(leaf));
    const middle = Number.isFinite(leaf.value) ? leaf.value : 0;
    const size = Math.abs(middle) > 1e-300 ? Math.abs(middle) : 1;
    const step = 10 ** Math.floor(Math.log10(size) - 2);
    const reach = Math.ceil((3 * size) / step);
    const slider = Object.assign(add(row, "input"), { type: "range", min: -reach, max: reach, ariaLabel: `Slide ${nameText(leaf)}` });
    const field = Object.assign(add(row, "input"), { type: "number", step: "any", ariaLabel: nameText(leaf) });
    function set(x) {
      leaf.wanted = x;
      slider.value = Math.round((x - middle) / step) || 0;
      slider.ariaValueText = numberText(x);
      field.value = Number.isFinite(x) ? x : "";
    }
    slider.oninput = () => {
      set(slider.valueAsNumber ? rounded((Math.round(middle / step) + slider.valueAsNumber) * step, 12) : leaf.original);
      nudge.run();
    };
    slider.onpointerup = nudge.releaseKeys;
    field.onchange = () => (Number.isFinite(field.valueAsNumber) ? (set(field.valueAsNumber), nudge.run()) : set(leaf.wanted));
    field.onkeydown = (event) => {
      if (event.key === "Enter" && !hasModifier(event)) event.preventDefault(), nudge.releaseKeys();
    };
    set((leaf.original = leaf.value));
    return set;
  },

  run() {
    const { graph, original } = nudge;
    const first = graph.values.length - nodes.length; // the constants come before the page's nodes
    const leaves = [...nudge.fields.keys()];
    const isMoved = leaves.some((leaf) => !Object.is(leaf.wanted, leaf.original));
    for (const leaf of leaves) graph.values[first + leaf.number] = leaf.wanted;
    const failed = isMoved ? graph.forward() : -1;
    nudge.trouble = failed < 0 ? "" : nudge.inWords(nodes[failed - first]);
    if (nudge.trouble) return nudge.paint();

    nudge.isMoved = isMoved;
    for (const node of nodes) {
      const { value, slopes } = isMoved ? { value: graph.values[first + node.number], slopes: graph.slopes(first + node.number) } : original[node.number];
      node.value = value;
      for (const edge of node.edges) [edge.read, edge.slope] = [edge.source?.value ?? edge.read, slopes[edge.position]];
    }
    passBack();
    redraw();
  },

  inWords(node) {
    const { operands } = nudge.graph.failure;
    const line = math(nameElement(node) + EQUALS + filled(node.kind.forward, (position) => operands[position], 6));
    const needs = node.kind.domain && `: ${node.kind.word} needs ${node.kind.domain}`;
    const why = nudge.graph.overflowed ? "is too large for a float" : `is outside the op's domain${escaped(needs)}`;
    return `${line} ${why}. The page shows the last numbers that had a result.`;
  },

  paint() {
    if (!nudge.graph) return;
    $("effect").classList.toggle("trouble", Boolean(nudge.trouble));
    const moved = [...nudge.fields.keys()].filter((leaf) => !Object.is(leaf.value, leaf.original));
    const predicted = beyondRounding(moved.flatMap((leaf) => [leaf.value, -leaf.original].map((x) => nudge.original[leaf.number].gradient * x)));
    // Rounding a value moves the root by that value's gradient times the error.
    const sizes = [...nodes, ...nudge.original].map(({ value, gradient }) => value * gradient).filter(Number.isFinite);
    const happened = moved.length ? beyondRounding([root.value, -nudge.original[root.number].value], sizes) : 0;
    $("restore").hidden = !nudge.isMoved && !nudge.trouble;
    $("nudge").textContent = nudge.isMoved ? "Nudged" : "Nudge";
    $("nudge").classList.toggle("moved", nudge.isMoved);
    const figure = (id, caption, x) => `<div><small>${caption}</small><b id="${id}" style="color:var(--${signRole(x)})">${x === undefined ? "?" : numberText(x, data.digits, true)}</b></div>`;
    const html = nudge.trouble
      ? `<p>${nudge.trouble}</p>`
      : `<p>The change in ${nameHtml(root)}</p>${figure("predicted", "the gradient predicted", quiz.isOn() ? undefined : predicted)}${figure("happened", "what happened", happened)}`;
    if (html !== nudge.painted) $("effect").innerHTML = nudge.painted = html; // or a screen reader would repeat it
  },
};
