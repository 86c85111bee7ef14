// "Find a value": the search by name, and the table of the shares that reach what was found.

const MOST_MATCHES = 8;
const MOST_ROWS = 400;

// One spelling for w₁⁽²⁾, w_1^(2) and w1(2), which is not w12; and one for W[1][2] and W[1, 2].
function searchKey(text) {
  const plain = text.replace(/[⁽⁰¹²³⁴-⁹]+/g, "^$&").normalize("NFKC").toLowerCase().replace(/[\s_){}'"]/g, "");
  return plain.replace(/[\^(]+/g, "^").replaceAll("][", ",");
}

// Whole names first, then their beginnings, then any part. Leaves come before other values.
function matchesFor(typed) {
  const [wanted, found] = [searchKey(typed), []];
  for (const node of wanted ? nodes : []) {
    const text = (node.searched ??= searchKey(nameText(node)));
    const rank = [nameText(node) === typed.trim(), text === wanted, text.startsWith(`${wanted}^`), text.startsWith(wanted), text.includes(wanted)].indexOf(true);
    if (rank >= 0) found.push([2 * rank + !node.isLeaf, node]);
  }
  return found.sort((a, b) => a[0] - b[0]).map(([, node]) => node);
}

// A note such as "example 3" tells a box from its fellows, where "3 neurons" does not.
const isOrdinal = (words) => /^[a-z]+ \d+$/.test(words);
const ordinalsOf = (part) => part.notes.filter(isOrdinal);

// Such as "layer 2 › example 3". A bundle such as "examples 1–10" adds nothing to that.
function whereHtml(node) {
  if (node.where[0]?.array) return escaped(entryHolding(node));
  const path = node.where.flatMap((part) => [part.title, ...ordinalsOf(part)]).filter((each) => !/^\d|^[a-z]+ \d+–\d+$/.test(each));
  const known = [...path.slice(0, Math.max(path.findLastIndex(isOrdinal) + 1, 1)), ...(node.example ? [`example ${node.example}`] : [])];
  // A box repeats the example of the box around it, but a call within a call is another level.
  const words = known.filter((each, place) => /^(call|run) /.test(each) || known.indexOf(each) === place);
  return words.map((each) => escaped(each.length > 32 ? `${each.slice(0, 31)}…` : each)).join(" › ");
}

// In a graph of arrays, that is the entry that a node is, or that swallowed it.
function entryHolding(node) {
  const example = node.example ? ` › example ${node.example}` : "";
  while (!node.entry && node.uses.length) node = node.uses[0].node;
  return (node.entry ?? "") + example;
}

function startSearch() {
  const [field, list] = [$("find"), $("matches")];
  function pick(node) {
    [field.value, list.hidden] = ["", true];
    follow(node);
  }
  field.oninput = field.onfocus = () => {
    const matches = matchesFor(field.value);
    list.replaceChildren();
    list.hidden = !field.value;
    for (const node of matches.slice(0, MOST_MATCHES)) {
      const button = add(list, "button");
      const twins = matches.filter((other) => other.searched === node.searched && whereHtml(other) === whereHtml(node));
      const which = twins.length > 1 ? ` (${twins.indexOf(node) + 1} of ${twins.length})` : "";
      button.innerHTML = `<span>${nameHtml(node)} = ${numberText(node.value)}</span><small>${whereHtml(node)}${which}</small>`;
      button.onclick = () => pick(node);
    }
    const lacking = data.outline ? " in the part of the graph that the page holds. Pass it as focus= to step_through" : "";
    if (matches.length > MOST_MATCHES) add(list, "p").textContent = `and ${(matches.length - MOST_MATCHES).toLocaleString("en")} more`;
    if (!matches.length) add(list, "p").textContent = `No value has that name${lacking}.`;
  };
  list.onmousedown = (event) => event.preventDefault(); // Safari would drop the focus, and so the list
  $("finder").addEventListener("focusout", (event) => (list.hidden ||= !$("finder").contains(event.relatedTarget)));
  $("finder").onkeydown = (event) => {
    if (hasModifier(event) || list.hidden) return;
    const stops = [field, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    else if (event.key === "Enter" && event.target === field) stops[1]?.click();
    else if (event.key === "Escape") (field.value = ""), field.focus(), (list.hidden = true);
    else return;
    event.preventDefault();
  };
}

function drawShares({ followed, moves }) {
  const { digits = data.digits } = sharesOf(followed);
  const cell = (x, shown) => `<td class="figure" style="color:var(--${signRole(x)})">${numberText(x, shown)}</td>`;
  const rows = moves.slice(0, MOST_ROWS).map(({ edge }) => {
    const needed = factorDigits(edge, digits) ?? digits;
    const factors = passesNothing(edge)
      ? `<td colspan="4">${aside(edge.node.reached ? "the edge is closed" : "no open path")}</td>`
      : `${cell(edge.node.gradient, needed)}<td>×</td>${cell(edge.slope, needed)}<td>=</td>`;
    return `<tr><th scope="row">${nameHtml(edge.node)} <small>${whereHtml(edge.node)}</small></th>${factors}${cell(edge.share, digits)}</tr>`;
  });
  const summed = (words, x, shown) => `<tr><th scope="row" colspan="5">${words}</th>${cell(x, shown)}</tr>`;
  const rest = moves.slice(MOST_ROWS).map(({ edge }) => edge.share);
  if (rest.length) rows.push(summed(counted(rest.length, "more share"), sum(rest), digits));
  if ("elsewhere" in followed) rows.push(summed("shares from outside the page", followed.elsewhere, digits));
  $("shares").innerHTML = `<table><thead><tr><th>from</th><th>upstream</th><td></td><th>local</th><td></td><th>share</th></tr></thead>
    <tbody>${rows.join("")}</tbody><tfoot>${summed(`the gradient of ${nameHtml(followed)}`, followed.gradient)}</tfoot></table>`;
  [...$("shares").querySelectorAll("tbody tr")].slice(0, Math.min(moves.length, MOST_ROWS)).forEach((row, place) => (row.onclick = () => go(place)));
}

function paintShares(at) {
  $("shares").querySelector(".lit")?.classList.remove("lit");
  const row = at < here().scene.moves.length && $("shares").querySelectorAll("tbody tr")[Math.min(at, MOST_ROWS)];
  if (row) row.classList.add("lit"), scrollWithin($("shares"), row);
}
