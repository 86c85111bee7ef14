// Plays the frames that frames.py wrote. Every formula and number comes ready-made from there.
const $ = (id) => document.getElementById(id);
const { frames, symbols, findings, quiz, theme } = JSON.parse($("data").textContent);
document.body.classList.toggle("alone", parent === window); // before anything is measured
const view = viewport($("stage"));
const boxes = [];
for (const box of document.querySelectorAll(".node")) boxes[box.id.slice(1)] = box;
const edges = [...document.querySelectorAll(".edge")];
const ends = (edge) => edge.id.slice(1).split("-").map(Number);
const last = frames.length - 1;
const results = new Map(); // for each question that is settled, whether the first try was right
let at = 0;
let timer = null;

const isOpenQuestion = () => "ask" in frames[at] && !results.has(at);
const boxesOf = (frame) => [frame.computes, frame.giver, frame.taker];

// The graph.

function span(text, role, size, weight = "normal") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", "tspan");
  element.textContent = text;
  element.style.cssText = `fill:var(--${role});font-size:${size}px;font-weight:${weight}`;
  return element;
}

// A box's last two lines are its value and its gradient.
function paintBox(box, computed, latest) {
  const lines = box.querySelectorAll("text");
  const numbers = (latest?.gradient ?? [["?", "muted"]]).flatMap(([text, role], place, all) => [
    ...(place ? [span(" … ", "muted", 10)] : []),
    span(text, role, all.length > 1 ? 11 : 12, "bold"),
  ]);
  const caption = span(latest?.partial ? "so far " : "grad ", "muted", 10);
  lines[lines.length - 1].replaceChildren(caption, ...numbers);
  lines[lines.length - 2].classList.add("value");
  box.classList.toggle("waiting", !computed);
  box.dataset.sign = latest?.gradient.length === 1 ? latest.gradient[0][1] : "";
}

function paintGraph() {
  const frame = frames[at];
  const played = frames.slice(0, isOpenQuestion() ? at : at + 1);
  const latest = new Map(played.map((each) => [each.taker, each]));
  const signs = new Map(played.map((each) => [each.edge, each.sign]));
  const waiting = new Set(frames.slice(at + 1).map((each) => each.computes));
  boxes.forEach((box, number) => {
    paintBox(box, !waiting.has(number), latest.get(number));
    box.classList.toggle("lit", boxesOf(frame).includes(number));
  });
  for (const edge of edges) {
    const head = ends(edge)[1];
    edge.classList.toggle("waiting", waiting.has(head));
    edge.classList.toggle("lit", edge.id === frame.edge || head === frame.computes);
    edge.classList.toggle("back", edge.id === frame.edge);
    edge.dataset.sign = signs.get(edge.id) ?? "";
  }
  const inPlay = boxesOf(frame).filter((number) => number !== undefined);
  for (const number of at ? inPlay : [0]) view.bringIntoView(boxes[number]);
}

// The panel.

function term(caption, [formula, number, role]) {
  return `<div class="term"><small>${caption}</small><div>${formula}</div>
    <div class="number" style="color:var(--${role})">${number}</div></div>`;
}

function working(frame) {
  if (frame.maths) return frame.maths.map((maths) => `<div class="line">${maths}</div>`).join("");
  let [upstream, local, share, total] = frame.terms.map(([key, ...rest]) => [symbols[key], ...rest]);
  if (isOpenQuestion()) {
    const rule = frame.rule + (frame.given && `<span class="given">where</span>${frame.given}`);
    [local, share, total] = [rule, share[0], total[0]].map((formula) => [formula, "?", "muted"]);
  }
  return `${term("upstream", upstream)}<div class="sign">×</div>
    ${term("local", local)}<div class="sign">=</div>
    ${term("share", share)}<div class="rule"></div>
    ${term(frame.partial ? "total so far" : "total", total)}`;
}

function paintPanel() {
  const frame = frames[at];
  const phase = frames.filter((each) => each.phase === frame.phase);
  const count = phase.length > 1 ? ` ${phase.indexOf(frame) + 1} of ${phase.length}` : "";
  $("place").textContent = frame.phase + count;
  $("slider").value = at;
  $("slider").setAttribute("aria-valuetext", $("place").textContent);
  // Not `disabled`, which would take the keyboard's focus out of the page.
  $("previous").setAttribute("aria-disabled", at === 0);
  $("next").setAttribute("aria-disabled", at === last);
  $("sentence").innerHTML = isOpenQuestion() ? frame.ask : frame.say;
  $("working").innerHTML = `<div>${working(frame)}</div>`;
  const content = $("working").firstChild;
  content.style.zoom = Math.max(0.6, Math.min(1, $("working").clientWidth / content.scrollWidth));
  $("quiz").classList.toggle("idle", !("ask" in frame));
  $("quiz").classList.toggle("settled", !isOpenQuestion());
  const right = [...results.values()].filter(Boolean).length;
  $("score").textContent = results.size ? `${right} of ${results.size} right` : "";
  findings.forEach((finding, place) => {
    const concerned = boxesOf(frame).some((number) => finding.boxes.includes(number));
    $("findings").children[place].classList.toggle("lit", concerned);
  });
}

// Moving about.

function show(position) {
  at = Math.max(0, Math.min(last, position));
  $("guess").value = $("verdict").textContent = "";
  paintGraph();
  paintPanel();
  if (at === last || isOpenQuestion()) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  $("play").textContent = "Play";
}

function play() {
  if (timer) return pause();
  $("play").textContent = "Pause";
  timer = setInterval(() => show(at + 1), 1600);
  show(at === last ? 0 : at + 1);
}

function go(position) {
  pause();
  show(position);
}

// Each click goes on to the next of the steps that involve the box.
function visit(number) {
  const places = [...frames.keys()].filter((place) => boxesOf(frames[place]).includes(number));
  go(places.find((place) => place > at) ?? places[0]);
}

// The quiz.

function readNumber(text) {
  const plain = text.trim().toLowerCase().replaceAll("−", "-").replace(",", ".");
  if (plain === "nan") return NaN;
  const parts = plain.replace(/inf(inity)?|∞/, "Infinity").split("/");
  const [top, bottom = 1] = parts.map((part) => (part.trim() ? Number(part) : NaN));
  return parts.length > 2 || Number.isNaN(top / bottom) ? undefined : top / bottom;
}

function settle(right, verdict) {
  results.set(at, right);
  show(at);
  $("verdict").textContent = verdict;
  $("next").focus({ preventScroll: true });
}

function check() {
  const [guess, answer] = [readNumber($("guess").value), readNumber(frames[at].answer)];
  const tolerance = Number.isFinite(answer) ? 0.01 * Math.abs(answer) : -1;
  if (guess === undefined) $("verdict").textContent = "Type a number, such as -0.25, 1e-3 or 1/4.";
  else if (Object.is(guess, answer) || Math.abs(guess - answer) <= tolerance) settle(true, "Right.");
  else settle(false, `Not ${$("guess").value.trim()}: the working is above.`);
}

// Wiring it up.

$("previous").onclick = () => go(at - 1);
$("next").onclick = () => go(at + 1);
$("play").onclick = play;
$("slider").max = last;
$("slider").oninput = () => go(Number($("slider").value));
$("slider").style.setProperty(
  "--turn",
  `${(100 * (frames.findIndex((frame) => frame.phase === "Backward") - 0.5)) / last}%`,
);
$("in").onclick = () => view.zoom(1.4);
$("out").onclick = () => view.zoom(1 / 1.4);
$("fit").onclick = view.fit;
$("quiz").hidden = !quiz;
$("check").onclick = check;
$("reveal").onclick = () => settle(false, "");
boxes.forEach((box, number) => (box.onclick = () => visit(number)));

for (const { kind, message, boxes: blamed } of findings) {
  const item = $("findings").appendChild(document.createElement("li"));
  item.appendChild(document.createElement("button")).textContent = kind;
  item.insertAdjacentHTML("beforeend", message);
  item.firstChild.onclick = () => visit(blamed[0]);
}

addEventListener("keydown", (event) => {
  if (event.target === $("guess")) return event.key === "Enter" && (event.preventDefault(), check());
  const target = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(target);
});

// On its own the page follows the system's theme. In a notebook it is told the notebook's.
function setTheme(dark) {
  document.documentElement.dataset.theme = theme ?? (dark ? "dark" : "light");
}
if (parent === window) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => setTheme(system.matches);
  setTheme(system.matches);
} else {
  setTheme(false);
  addEventListener("message", ({ source, data }) => source === parent && setTheme(data.dark));
  new ResizeObserver(() => {
    parent.postMessage({ height: Math.ceil(document.body.getBoundingClientRect().height) }, "*");
  }).observe(document.body);
}
show(0);
