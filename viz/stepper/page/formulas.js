// Names and numbers as mathematics, and the formulas of blank_formulas.py with their blanks filled.

const escaped = (text) => text.replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
const isVariable = (text) => /^([A-Za-z]\d*|[α-ω])$/.test(text);
const math = (element) => `<math>${element}</math>`;
const bracketed = (element) => `<mrow>${FENCE}(</mo>${element}${FENCE})</mo></mrow>`;
const FENCE = '<mo stretchy="false" lspace="0" rspace="0">';
const EQUALS = "<mo>=</mo>";

// A name is a user's text, or a Symbol's [name, subscript, superscript].

function nameText({ name }) {
  if (!Array.isArray(name)) return name;
  return name[0] + (name[1] === null ? "" : `_${name[1]}`) + (name[2] === null ? "" : `^(${name[2]})`);
}

function nameHtml({ name }) {
  const part = (text) => (isVariable(text) ? `<i>${text}</i>` : escaped(text));
  const [base, below = null, above = null] = [name].flat();
  const scripts = [below === null ? "" : `<sub>${part(below)}</sub>`, above === null ? "" : `<sup>(${part(above)})</sup>`];
  return part(base) + scripts.join("");
}

function nameElement({ name }) {
  function part(text) {
    if (/^\d+$/.test(text)) return `<mn>${text}</mn>`;
    if (!isVariable(text)) return `<mtext>${escaped(text)}</mtext>`;
    return text.length > 1 ? `<mrow><mi>${text[0]}</mi><mn>${text.slice(1)}</mn></mrow>` : `<mi>${text}</mi>`;
  }
  const [base, below = null, above = null] = [name].flat();
  if (below === null && above === null) return part(base);
  const tag = `m${below === null ? "" : "sub"}${above === null ? "" : "sup"}`;
  return `<${tag}>${part(base)}${below === null ? "" : part(below)}${above === null ? "" : bracketed(part(above))}</${tag}>`;
}

// A label such as "x*w + b" needs brackets to be used in a formula.
function heldName(node) {
  const isSum = /[-+*/]/.test([node.name].flat()[0].replace(/\[.*?\]/g, ""));
  return isSum ? bracketed(nameElement(node)) : nameElement(node);
}

function numberElement(x, digits) {
  if (x < 0) return `<mrow><mo form="prefix" lspace="0" rspace="0">−</mo>${numberElement(-x, digits)}</mrow>`;
  const [leading, power] = numberText(x, digits).replace("inf", "∞").split("e");
  if (!power) return `<mn>${leading}</mn>`;
  const tens = `<msup><mn>10</mn>${numberElement(Number(power), 4)}</msup>`;
  return `<mrow><mn>${leading}</mn><mo lspace="0.1em" rspace="0.1em">×</mo>${tens}</mrow>`;
}

const derivative = (top, bottom) =>
  `<mfrac><mrow><mi>∂</mi>${heldName(top)}</mrow><mrow><mi>∂</mi>${heldName(bottom)}</mrow></mfrac>`;

function sumElement(terms, digits) {
  const shown = terms.map((x, place) => (place && x < 0 ? bracketed : String)(numberElement(x, digits)));
  return `<mrow>${shown.join("<mo>+</mo>")}</mrow>`;
}

// `thingAt` gives a node or a number for an operand's position, or with null for the result.
function filled(formula, thingAt, digits) {
  const holder = document.createElement("div");
  holder.innerHTML = math(formula);
  for (const blank of holder.querySelectorAll("[slot]")) {
    const thing = thingAt(blank.slot === "None" ? null : Number(blank.slot));
    const element = typeof thing === "number" ? numberElement(thing, digits) : heldName(thing);
    const isBase = blank.parentNode.localName === "msup" && !blank.previousSibling;
    let start = blank;
    while (!start.previousSibling && start.parentNode.localName === "mrow") start = start.parentNode;
    const followsSign = /^[+−·×*]$/.test(start.previousSibling?.textContent.trim() ?? "");
    const isLoose = isBase ? thing < 0 || /<msu(bsu)?p>/.test(element) : thing < 0 && followsSign;
    blank.outerHTML = isLoose ? bracketed(element) : element;
  }
  return holder.firstChild.innerHTML;
}

// The digits that a node's operands need to give its value, or undefined if that cannot be checked.
function operandDigits(node, digits = data.digits) {
  if (node.kind.elided) return digits;
  return enoughDigits((xs) => calculate(node.kind.op, xs), operandsOf(node), node.value, digits);
}

// Names stand for exact numbers, and only the constants among them are rounded.
function withNames(formula, node, leastDigits = data.digits) {
  const thingAt = (position) => (position === null ? node : (node.edges[position].source ?? node.edges[position].read));
  const compute = (xs) => calculate(node.kind.op, node.edges.map((edge, position) => (edge.source ? edge.read : xs[position])));
  return filled(formula, thingAt, Math.max(leastDigits, enoughDigits(compute, operandsOf(node), node.value) ?? 0));
}

const withNumbers = (formula, node, digits) =>
  digits && filled(formula, (position) => (position === null ? node.value : node.edges[position].read), digits);

// `numbers` are a node's operands and then its value.
function evaluate(tree, numbers) {
  if (Array.isArray(tree)) return calculate(tree[0], tree.slice(1).map((part) => evaluate(part, numbers)));
  if (typeof tree === "string") return Number(tree);
  return tree ? numbers.at(tree.slot ?? -1) : undefined;
}

// An edge's local derivative with names, and with numbers where they give the slope to `shown` digits.
function localRule({ node, position, slope }, shown = data.digits) {
  const numbers = [...operandsOf(node), node.value];
  function holds([sign, ...sides]) {
    const [a, b] = sides.map((side) => evaluate(side, numbers));
    const known = a !== undefined && b !== undefined;
    return known && { "<": a < b, "≤": a <= b, ">": a > b, "≥": a >= b, "=": a === b, "≠": a !== b }[sign];
  }
  // A textbook's rule may assume something, as that targets sum to 1, which a nudge has undone.
  const isWrong = (tree) => Math.abs(evaluate(tree, numbers) - slope) > 1e-6 * Math.max(1, Math.abs(slope));
  const piece = node.kind.rules[position].map((place) => data.pieces[place]).find(({ when, tree }) => when.every(holds) && !isWrong(tree));
  if (!piece) return {};
  const digits = Array.isArray(piece.tree) && enoughDigits((xs) => evaluate(piece.tree, xs), numbers, slope ?? 0, shown);
  const slots = [...piece.rule.matchAll(/slot="(\w+)"/g)].map(([, slot]) => (slot === "None" ? node : node.edges[slot].source));
  return {
    rule: withNames(piece.rule, node, digits || shown),
    working: piece.working.includes("slot=") && withNumbers(piece.working, node, digits),
    mentions: [...new Set(slots)].filter(Boolean),
  };
}
