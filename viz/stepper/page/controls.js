// Where the reader is, and the controls that move them. A new control goes in stepper.html, and is
// wired up in `start` below; if it takes more than a few lines, give it a file like quiz.js.
//
//   numbers, formulas        how things are written       nodes, scenes    what there is to show
//   layout, viewport, stage  the graph                    working, source  the panels beside it
//   controls/                one control each             arrays/          a graph of arrays

const $ = (id) => document.getElementById(id);
const add = (parent, tag) => parent.appendChild(document.createElement(tag));
const main = document.querySelector("main");
const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;

const trail = []; // the scenes from the whole graph to the one on the stage, each with its position
const here = () => trail.at(-1);
const lastAllowed = () => (quiz.isOn() ? quiz.current().at : here().scene.frames.length - 1); // later frames show the answer
let stage, showSource, timer;

// Showing one frame.

function show(position, glide = false) {
  const { scene } = here();
  const at = (here().at = Math.max(0, Math.min(lastAllowed(), position)));
  const [frame, isLast] = [scene.frames[at], at === scene.frames.length - 1];
  $("guess").value = "";
  $("verdict").textContent = position > at && !isLast ? "Answer first, or Reveal." : "";
  const isAsked = quiz.isOpen(at);

  const phase = scene.frames.filter((each) => each.phase === frame.phase);
  $("place").textContent = frame.phase + (phase.length > 1 ? ` ${phase.indexOf(frame) + 1} of ${phase.length}` : "");
  Object.assign($("slider"), { max: scene.frames.length - 1, value: at, ariaValueText: $("place").textContent });
  // Not `disabled`, which would take the keyboard's focus out of the page.
  [$("previous").ariaDisabled, $("next").ariaDisabled] = [at === 0, isLast];
  [$("sentence").innerHTML, $("working").innerHTML] = isAsked ? quiz.current().ask() : describe(frame, scene);
  if (scene.hasArrays) wireBlackboard();
  shrinkToFit($("working"));
  $("finder").hidden = quiz.isOn();
  quiz.paint(at);
  nudge.paint();
  paintFindings(frame);
  showSource(frame);
  if (scene.followed) paintShares(at);
  else stage.paint(at, isAsked ? at - 1 : at, glide);
  if (isLast || isAsked || isToBlame(frame)) pause();
}

function shrinkToFit(panel) {
  for (const size of [1, 0.9, 0.8, 0.7]) {
    panel.style.setProperty("--size", size);
    if (panel.scrollWidth <= panel.clientWidth && panel.scrollHeight <= panel.clientHeight + 1) break;
  }
}

// Moving within a scene.

function pause() {
  timer = clearInterval(timer);
  $("play").textContent = "Play";
}

function play() {
  if (timer) return pause();
  $("play").textContent = "Pause";
  timer = setInterval(() => show(here().at + 1, true), 1600);
  show((here().at + 1) % here().scene.frames.length, true);
}

function go(position) {
  pause();
  const wasAnswering = document.activeElement === $("guess");
  show(position);
  if (quiz.isOpen(here().at) && document.activeElement !== $("slider")) $("guess").focus({ preventScroll: true });
  else if (wasAnswering && $("guess").hidden) $("next").focus({ preventScroll: true });
}

// Goes on to the next frame of some sort, and says whether there is one.
function visit(isWanted) {
  const { scene, at } = here();
  const places = [...scene.frames.keys()].filter((place) => place <= lastAllowed() && isWanted(scene.frames[place]));
  if (places.length) go(places.find((place) => place > at) ?? places[0]);
  return places.length > 0;
}

// Moving between scenes.

function choose(box) {
  if (!box.folded || box.outside || quiz.isOn()) return visit((frame) => boxesIn(frame).includes(box)) || (box.first && follow(box.first));
  if (!box.part.parts) return pause(), ($("sentence").innerHTML = tooLarge(box.first, "opens this box around one of its values"));
  openPart(box.part, box);
}

// It opens at the start of the pass that the reader is in, or else with every number showing.
function openPart(part, from) {
  const { phase } = here().scene.frames[here().at];
  const scene = graphScene(part);
  const at = { Forward: 0, Backward: scene.frames.findIndex((frame) => frame.isTurn) }[phase] ?? Infinity;
  trail.push({ scene, at, from });
  enter();
  $("trail").lastChild.focus({ preventScroll: true });
}

function follow(node) {
  if (quiz.isOn()) return;
  if (here().scene.followed) trail.pop();
  trail.push({ scene: sharesScene(node), at: Infinity });
  enter();
  $("shares").focus({ preventScroll: true });
}

function closeTo(depth) {
  const [closed] = trail.splice(depth + 1);
  if (!closed) return;
  enter();
  stage.focusOn(closed.from);
}

function enter(again = false) {
  const { scene, at } = here();
  if (!again) pause();
  main.classList.toggle("arrays", Boolean(scene.hasArrays));
  $("stage").hidden = $("zoom").hidden = !($("shares").hidden = !scene.followed);
  $("trail").innerHTML = trail.map(({ scene: { opened, followed }, from }, depth) => {
    const words = opened ? [opened.mark || !from ? titleHtml(opened) : boxWords(from), ...ordinalsOf(opened)].join(", ") : followed ? `the shares of ${nameHtml(followed)}` : nameHtml(root);
    return depth < trail.length - 1 ? `<button>${words}</button>` : `<b aria-current="location">${words}</b>`;
  }).join("<span>›</span>") + (trail.length > 1 ? '<button id="close" title="Esc">Close</button>' : "");
  $("trail").querySelectorAll("button").forEach((button, depth) => (button.onclick = () => closeTo(Math.min(depth, trail.length - 2))));
  const turn = scene.frames.findIndex((frame) => frame.isTurn);
  $("slider").style.setProperty("--turn", `${(100 * (turn - 0.5)) / (scene.frames.length - 1 || 1)}%`);
  if (scene.followed) drawShares(scene);
  else stage.draw(scene, again);
  show(at);
}

// After a nudge: the same scenes at the same positions, from the new numbers.
function redraw() {
  for (const stop of trail) stop.scene = stop.scene.followed ? sharesScene(stop.scene.followed) : graphScene(stop.scene.opened);
  quiz.restart(); // its answers were to other questions
  if (quiz.isOn()) trail.splice(1);
  enter(true);
}

function onKey(event) {
  if (event.defaultPrevented || hasModifier(event)) return;
  const isTyping = event.target.matches("#leaves input") || (event.target.matches("#guess, #find") && event.target.value);
  const { at } = here();
  const target = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[event.key];
  if (event.key === "Escape" && trail.length > 1) closeTo(trail.length - 2);
  else if (target !== undefined && !isTyping) go(target);
  else if (event.key === "Enter" && quiz.isOn() && !event.target.matches("button, input[type=number]")) go(quiz.current().at);
  else return;
  event.preventDefault();
}

function chooseLayout() {
  const isShort = document.documentElement.classList.contains("short") && innerWidth > 600;
  main.classList.toggle("sideways", isShort);
  main.classList.toggle("compact", isShort || innerWidth <= 640);
}

function start(sent) {
  readGraph(sent);
  noteWhere(data.top);
  stage = graphStage(choose);
  showSource = sourceListing();
  trail.push({ scene: data.rules ? arrayScene() : graphScene(), at: 0 });

  $("previous").onclick = () => go(here().at - 1);
  $("next").onclick = () => go(here().at + 1);
  $("play").onclick = play;
  $("slider").oninput = () => go($("slider").valueAsNumber);
  $("in").onclick = () => stage.view.zoom(1.4);
  $("out").onclick = () => stage.view.zoom(1 / 1.4);
  $("fit").onclick = stage.view.fit;
  document.addEventListener("keydown", onKey);
  startFindings();
  quiz.start();
  nudge.start();
  startSearch();
  chooseLayout();
  here().at = Math.max(0, here().scene.frames.findIndex(isToBlame));
  enter();

  // In the next frame, because an observer may not resize what it watches.
  const sizes = new ResizeObserver(() => requestAnimationFrame(() => {
    const { scene, at } = here();
    chooseLayout();
    shrinkToFit($("working"));
    if (scene.followed) return;
    stage.refit();
    stage.paint(at, quiz.isOpen(at) ? at - 1 : at);
  }));
  for (const watched of [document.body, $("stage")]) sizes.observe(watched);
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting || pause()).observe(document.body);
  document.addEventListener("visibilitychange", pause);
}

pageData.then(start);
