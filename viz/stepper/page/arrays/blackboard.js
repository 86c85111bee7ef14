// The working for arrays: matrices side by side, as on a blackboard.
//
// A panel is a `grid` with a `caption`. One whose entries can be chosen has `nodeAt`, which gives
// an entry's node, and `pointAt`, which gives its working and the entries of each panel that made it.

const MOST_PANELS = 6;
const BREAKING_PLUS = '</math><math><mo form="infix">+</mo>'; // a line breaks only between two <math>
const arrayWords = (box) => box.array.html;
const countNotFinite = (grid) => grid.numbers.filter(notFinite).length;

let panels = [];

function blackboardHtml(lead, items, hint) {
  panels = items.filter((item) => item.grid);
  const html = items.map(({ sign, grid, caption, nodeAt, hidesShape, ...looks }) => {
    const matrix = hidesShape ? '<span class="matrix"><span class="grid bracketed"><span class="cell muted">?</span></span></span>' : gridHtml(grid, looks);
    const chosen = nodeAt ? ' class="choosable" tabindex="0" role="group" aria-label="Entries: the arrow keys point, and Enter opens"' : "";
    return `<div class="panel"><b>${sign ?? ""}</b><figure${chosen}>${matrix}<figcaption>${math(caption)} ${shapeNote(hidesShape ? ["?"] : grid.shape)}</figcaption></figure></div>`;
  });
  return `<div class="board">${lead ? `<div class="lead">${lead}</div>` : ""}${html.join("")}</div><div id="pointed" aria-live="polite">${aside(hint)}</div>`;
}

// Gives [sentence, working].
function describeArrays(frame, scene) {
  if (frame.box) return describeArrayForward(frame.box);
  if (frame.move) return [ruleSentence(frame.move), ruleWorking(frame.move)];
  const leaves = scene.boxes.filter((box) => box.given && box.array.gradient);
  const items = leaves.slice(0, MOST_PANELS).map(({ array }) => {
    const pointAt = (index) => [entryLine(array.slope, array.gradient, index)];
    return { grid: array.gradient, caption: array.slope, coloured: true, nodeAt: (index) => nodes[array.entries[index]], pointAt };
  });
  const some = leaves.length > MOST_PANELS ? ` These are the first ${MOST_PANELS} of ${leaves.length}.` : "";
  const trouble = notFiniteRemark(sum(leaves.map(({ array }) => countNotFinite(array.gradient))));
  return [`Every gradient is complete, and has the shape of its array.${some}${trouble}`, blackboardHtml("", items, "Choose an entry for the shares that make it.")];
}

function describeArrayForward(box) {
  const { element, forward, values, entries, reads } = box.array;
  const inputs = box.inputs.length < MOST_PANELS ? box.inputs : [];
  const readBy = (index, input) => reads.flatMap(([from, results, places]) => (from === input.number ? places.filter((_, term) => results[term] === index) : []));
  const result = {
    sign: inputs.length ? "→" : "",
    grid: values,
    caption: element,
    isResult: true,
    nodeAt: (index) => nodes[entries[index]],
    pointAt: (index) => [entryLine(element, values, index), ...inputs.map((input) => readBy(index, input))],
  };
  const items = [...inputs.map(({ array }) => ({ grid: array.values, caption: array.element })), result];
  const size = values.shape.length ? (values.shape.length > 1 ? `is ${shapeText(values.shape)}` : `has ${counted(values.shape[0], "value")}`) : `comes to ${numberText(values.numbers[0])}`;
  const trouble = countNotFinite(values) ? remark("Not all of it is finite.") : "";
  return [`Compute ${arrayWords(box)}, which ${size}.${trouble}`, blackboardHtml(math(forward), items, "Choose an entry for its scalar steps.")];
}

function ruleSentence({ giver, taker, rule }) {
  const trouble = countNotFinite(rule.product) ? remark("The share is not finite.") : "";
  const note = rule.note && ` (${rule.note})`;
  return `${arrayWords(giver)} passes its gradient back to ${arrayWords(taker)}${note}.${trouble}`;
}

// `asked` changes how the product is shown, while a question about it is open.
function ruleWorking({ taker, rule }, asked) {
  const { factors, product } = rule;
  const nodeAt = (index) => nodes[taker.array.entries[targetOf(rule, index)]];
  function pointAt(index) {
    const terms = termsOf(rule, index);
    return [entryLine(product.element, product, index, numbersIn(terms, factors)), ...factors.map((_, side) => terms.map((term) => term[side]))];
  }
  const items = [
    ...factors.map((grid) => ({ sign: math(grid.sign), grid, caption: grid.element })),
    { sign: "=", grid: product, caption: product.element, coloured: true, pointAt, ...(asked ?? { nodeAt }) },
  ];
  const hint = asked ? "" : "Point at an entry of the result to see what made it. Choose it for its scalar steps.";
  return blackboardHtml(`${math(rule.equation)}<code>${escaped(rule.line)}</code>`, items, hint);
}

// The terms that add up to an entry of the product, each as one place in each factor. A letter
// names an axis: the product's letters are fixed by the entry, and the others are summed over.
function termsOf({ factors, product, summed }, index) {
  let choices = [Object.fromEntries(subscriptsOf(index, product.shape).map((at, axis) => [product.letters[axis], at]))];
  for (const letter of summed) {
    const { shape = [1], letters = letter } = factors.find(({ letters }) => letters.includes(letter)) ?? {};
    choices = choices.flatMap((choice) => Array.from({ length: shape[letters.indexOf(letter)] }, (_, at) => ({ ...choice, [letter]: at })));
  }
  return choices.map((choice) => factors.map(({ shape, letters }) => shape.reduce((flat, size, axis) => flat * size + (size > 1 ? choice[letters[axis]] : 0), 0)));
}

const numbersIn = (terms, factors) => terms.map((term) => term.map((place, side) => factors[side].numbers[place]));
const sumOfProducts = (terms) => sum(terms.map(productOf));

// "name[1, 0] = a × b + c × d = value", with as many digits as it takes to hold.
function entryLine(name, grid, index, terms = []) {
  const width = terms[0]?.length;
  const regrouped = (flat) => terms.map((_, term) => flat.slice(term * width, (term + 1) * width));
  const digits = width && terms.length <= LONGEST_SUM && enoughDigits((flat) => sumOfProducts(regrouped(flat)), terms.flat(), grid.numbers[index]);
  const factor = (x, isFirst) => (x < 0 && !isFirst ? bracketed : String)(numberElement(x, digits));
  const working = digits
    ? terms.map((term, place) => term.map((x, side) => factor(x, !place && !side)).join("<mo>×</mo>")).join(BREAKING_PLUS)
    : terms.length > LONGEST_SUM && `<mtext>a sum of ${terms.length} terms</mtext>`;
  return chain(`${name}<mtext>${subscriptText(index, grid.shape)}</mtext>`, working, numberElement(grid.numbers[index]));
}

function point(panel, index) {
  const [line, ...made] = panel.pointAt(index);
  $("working").querySelectorAll(".grid").forEach((element, place) => {
    markEntries(element, panels[place].grid, panels[place] === panel ? [index] : (made[place] ?? []));
  });
  $("pointed").innerHTML = line;
  panel.pointed = index;
}

// A mouse points by hovering, a finger by its first tap, and the keyboard by the arrow keys.
function wireBlackboard() {
  $("working").querySelectorAll("figure").forEach((figure, place) => {
    const panel = panels[place];
    if (!panel.nodeAt) return;
    const under = (event) => entryUnder(event, figure, panel.grid);
    const open = () => chooseEntry(panel.nodeAt(panel.pointed), panel.isResult);
    figure.onpointermove = (event) => void (event.pointerType === "mouse" && under(event) !== panel.pointed && point(panel, under(event)));
    figure.onclick = (event) => void (under(event) === panel.pointed ? open() : point(panel, under(event)));
    figure.onfocus = () => void (figure.matches(":focus-visible") && point(panel, 0));
    figure.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columnsOf(panel.grid), ArrowDown: columnsOf(panel.grid), Enter: 0 }[event.key];
      if (step === undefined || hasModifier(event)) return;
      event.preventDefault();
      if (!step) open();
      else if ((panel.pointed ?? 0) + step in panel.grid.numbers) point(panel, (panel.pointed ?? 0) + step);
    };
  });
}

// A result opens into the ops that made it, and a gradient into the shares that reach it.
function chooseEntry(node, isResult) {
  if (quiz.isOn()) return;
  if (!node && !data.outline) $("sentence").innerHTML = `That entry has no path to ${nameHtml(root)}, so it has no steps.`;
  else if (!node || (isResult && !node.kind)) $("sentence").innerHTML = tooLarge(node ?? { name: "this entry" }, "opens the steps around it");
  else if (isResult) openPart(partFor(node));
  else follow(node);
}
