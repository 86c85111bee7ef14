// What the panel says at each frame: a sentence, and the working beneath it.

const GRADIENTS_LISTED = 5;
const LONGEST_WORKING = 70; // characters in a formula with its numbers put in
const LONGEST_SUM = 8; // terms

const aside = (words) => `<span class="aside">${words}</span>`;
const boxWords = (box) => (box.results === 1 ? nameHtml(box.first) : titleHtml(box.part));
const titleHtml = (part) => (part.mark ? `<code>${escaped(part.title)}</code>` : escaped(part.title));
const ifShort = (element) => element && element.replace(/<.*?>/g, "").length <= LONGEST_WORKING && element;
const gradientLine = (node) => chain(derivative(root, node), numberElement(node.gradient));

// a = b = c, without saying the same thing twice. A narrow page breaks it before any equals sign.
function chain(first, ...rest) {
  const sides = [...new Set(rest.filter(Boolean))].map((side) => math(EQUALS + side));
  return `<div class="line">${math(first)}${sides.join("")}</div>`;
}

// Gives [sentence, working].
function describe(frame, scene) {
  if (scene.hasArrays && frame.phase !== "Start" && !frame.isTurn) return describeArrays(frame, scene);
  if (frame.box) return describeForward(frame.box);
  if (frame.move) return [moveSentence(frame.move), moveWorking(frame.move)];
  if (scene.followed) return describeSum(scene.followed);
  if (frame.phase === "Done") return describeEnd(scene);
  if (frame.isTurn && scene.opened) {
    const results = boxFor(scene.opened).outputs;
    return ["The shares from outside this box have come back. The pass goes on from there.", largestGradients(results)];
  }
  const name = nameHtml(root);
  if (frame.isTurn) return [`The backward pass starts at ${name}, which changes exactly as fast as itself.`, gradientLine(root)];
  const click = `click a box to ${scene.boxes.some((box) => box.part.parts) ? "open it" : "go to its steps"}`;
  const advice = aside(`Press Next or →, or ${quiz.isOn() ? "Enter to skip to the questions" : click}. ${escaped(data.hint ?? "")}`);
  if (scene.opened) return [`Inside ${titleHtml(scene.opened)}. The dotted boxes come from outside it.`, advice];
  return [`The inputs hold their values. First compute ${name}, then find how fast it changes as each of them does.`, advice];
}

function describeForward(box) {
  const node = box.first;
  const contents = box.folded ? [...(box.results === 1 ? [titleHtml(box.part)] : []), ...box.part.notes.map(escaped)] : [];
  const holds = contents.length ? ` (${contents.join(", ")})` : "";
  const result = box.results === 1 ? `, which comes to ${valueText(box)}.` : `. Here is the first of the ${counted(box.results, "result")}.`;
  const forward = node.kind?.forward;
  const sides = forward ? [withNames(forward, node), ifShort(withNumbers(forward, node, operandDigits(node)))] : [];
  return [`Compute ${boxWords(box)}${holds}${result}${forwardRemark(box)}`, chain(nameElement(node), ...sides, numberElement(node.value))];
}

const remark = (words) => ` <strong>${words}</strong>`;
const notFinite = (x) => !Number.isFinite(x);
const notFiniteRemark = (count) => (count ? remark(`${counted(count, "gradient")} ${count === 1 ? "is" : "are"} not finite.`) : "");
const firstNotFinite = (box) => box.members.find((node) => notFinite(node.value));

function forwardRemark(box) {
  const node = firstNotFinite(box);
  if (!node) return "";
  const cause = node.edges.find((edge) => notFinite(edge.read));
  const from = cause ? `: that spreads from ${cause.source ? nameHtml(cause.source) : "a constant"}` : ", and that begins here";
  return remark(`${nameHtml(node)} is not finite${from}.`);
}

function backwardRemark({ node, slope, share }) {
  if (notFinite(share) && notFinite(node.gradient)) return remark("The upstream gradient is not finite, and that spreads.");
  if (notFinite(share)) return remark(notFinite(slope) ? "The slope is not finite, so neither is the share." : "The product overflows.");
  const isFlat = node.kind.saturates && node.reached && slope !== null && Math.abs(slope) < data.flat;
  return isFlat ? remark(`${escaped(node.kind.word)} is flat here (saturated), so almost nothing passes.`) : "";
}

function leadIn({ giver, taker, edges }) {
  if (edges === 1) return "";
  const briefly = ({ part, results }) => part.mark && results > 1 && `line ${data.lines[data.marks[part.mark][0]][1]}`;
  const [from, to] = [giver, taker].map((box) => briefly(box) || boxWords(box));
  const way = giver === taker ? `inside ${from}` : `from ${from} to ${to}`;
  return `${counted(edges, "share")} go back ${way}. Take the largest. `;
}

// An edge that passes nothing is not a product: its 0 × inf would be nan.
const passesNothing = (edge) => !edge.node.reached || edge.slope === null;
const factorDigits = (edge, digits) => (passesNothing(edge) ? digits : enoughDigits(productOf, [edge.node.gradient, edge.slope], edge.share, digits));

function moveSentence(move) {
  const { edge } = move;
  const [giver, taker] = [nameHtml(edge.node), nameHtml(edge.source)];
  const [upstream, local] = [edge.node.gradient, edge.slope ?? 0].map((x) => numberText(x, factorDigits(edge)));
  let news = `${giver} passes ${upstream} × ${local} = ${numberText(edge.share)} back to ${taker}`;
  if (move.others !== 0) news += `, which with its other shares now has ${numberText(move.total)}.`;
  else news += move.before === undefined ? "." : `, which now has ${numberText(move.total)}.`;
  if (edge.slope === null) news = `The edge from ${giver} back to ${taker} is closed, so it passes nothing.`;
  if (!edge.node.reached) news = `No open path reaches ${giver}, so it passes nothing back to ${taker}.`;
  if (move.waiting && !move.taker.folded) news += ` It waits for ${counted(move.waiting, "more share")}.`;
  return leadIn(move) + news + (isToBlame({ move }) ? remark("Your rule goes wrong here.") : backwardRemark(edge));
}

function term(caption, symbols, x, number = numberElement(x), sign = "") {
  const shown = x === undefined ? "?" : number.startsWith("<div") ? number : math(number);
  return `<div class="sign">${sign}</div><div class="term" data-term="${caption.split(" ")[0]}"><small>${caption}</small>
    <div class="symbols">${symbols}</div><div class="number" style="color:var(--${signRole(x)})">${shown}</div></div>`;
}

// With `asked`, the local slope, the share and the total are left for the reader to work out.
function moveWorking(move, asked = false) {
  const { edge } = move;
  const digits = factorDigits(edge);
  const { rule, working, mentions = [] } = localRule(edge, digits);
  const addends = [...(move.before === undefined ? [] : [move.before]), edge.share, ...(move.others === 0 ? [] : [move.others])];
  const sumDigits = addends.length > 1 && enoughDigits(sum, addends, move.total);
  const total = sumDigits ? chain(sumElement(addends, sumDigits), numberElement(move.total)) : undefined;
  // A question gives the numbers in its rule in full, since a box may round or hide them.
  const facts = asked ? mentions.map((node) => chain(nameElement(node), numberElement(node.value, (operandDigits(edge.node) ?? data.digits) + 1))) : [];
  const local = chain(derivative(edge.node, edge.source), rule, !asked && ifShort(working)) + (facts.length ? aside("where") + facts.join("") : "");
  const hidden = (x) => (asked ? undefined : x);
  const isProduct = !passesNothing(edge) || (edge.slope ?? 0) * edge.node.gradient === 0;
  return `<div class="terms">${[
    term("upstream", math(derivative(root, edge.node)), edge.node.gradient, numberElement(edge.node.gradient, digits)),
    term("local", local, hidden(edge.slope ?? 0), numberElement(edge.slope ?? 0, digits), isProduct ? "×" : ""),
    term("share", `<span>to ${nameHtml(edge.source)}</span>`, hidden(edge.share), numberElement(edge.share), isProduct ? "=" : ""),
    term(move.isPartial ? "total so far" : "total", math(derivative(root, edge.source)), hidden(move.total), total ?? numberElement(move.total)),
  ].join("")}</div>`;
}

function largestGradients(some) {
  const largest = some.length > GRADIENTS_LISTED ? some.toSorted((a, b) => sizeOf(b.gradient) - sizeOf(a.gradient) || 0) : some;
  return largest.slice(0, GRADIENTS_LISTED).map(gradientLine).join("");
}

function describeEnd({ opened, boxOf }) {
  const listed = [...boxOf].filter(([node, box]) => (node.isLeaf || box.outside) && node !== root).map(([node]) => node);
  const among = `${listed.length.toLocaleString("en")} ${opened ? "inputs" : data.outline ? "leaves that the page holds" : "leaves"}`;
  const sentence = [
    opened ? `Inside ${titleHtml(opened)}, with both passes complete.` : "Every gradient is complete.",
    listed.length > GRADIENTS_LISTED ? ` These are the largest among the ${among}.` : "",
    notFiniteRemark(listed.filter((node) => notFinite(node.gradient)).length),
  ];
  return [sentence.join(""), largestGradients(listed.sort((a, b) => a.number - b.number))];
}

function sharesOf(node) {
  const shares = [...("elsewhere" in node ? [node.elsewhere] : []), ...node.uses.map((edge) => edge.share)];
  return { shares, digits: enoughDigits(sum, shares, node.gradient) };
}

function describeSum(node) {
  const { shares, digits } = sharesOf(node);
  const addition = digits && shares.length > 1 && shares.length <= LONGEST_SUM && sumElement(shares, digits);
  const how = shares.length > 1 ? `the sum of the ${counted(shares.length, "share")} that reach it` : "the one share that reaches it";
  const sentence = `${nameHtml(node)} = ${numberText(node.value)}. Its gradient is ${node === root ? "1, as the pass starts there" : how}.`;
  const lacking = "elsewhere" in node && tooLarge(node, "lists each of its shares");
  return [lacking || sentence, chain(derivative(root, node), addition, numberElement(node.gradient))];
}

function tooLarge(node, gives) {
  const code = (each, otherwise) => (/^[A-Za-z_][\w.[\]'" ,]*$/.test(Array.isArray(each.name) ? "" : each.name) ? each.name : otherwise);
  const [size, limit] = [data.outline.size, data.outline.limit].map((count) => count.toLocaleString("en"));
  const call = `step_through(${code(root, "root")}, focus=${code(node, "value")})`;
  const meaning = code(node, "") ? "" : `, where <code>value</code> is ${nameHtml(node)}`;
  return `This graph has ${size} nodes and edges, and a page holds ${limit}. <code>${escaped(call)}</code> ${gives}${meaning}.`;
}
