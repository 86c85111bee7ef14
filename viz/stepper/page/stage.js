// Draws a scene's boxes and arrows, and paints them as they stand at one frame.

const LONGEST_FORMULA = 26; // characters, in a box
const LONGEST_LINE = 14; // characters in "name = formula", before the formula gets its own line

// About how many characters wide it is. A layer's (2) stands above a subscript, and takes no room.
const lengthOf = (element) => element.replace(/<.*?>/g, "").replace(/\(\d\)/g, "").length;

function gradientHtml(box, state = {}) {
  if (box.array) return arrayGradientHtml(box, state);
  const { gradient, waiting } = state;
  const numbers = (gradient ?? [["?", "muted"]]).map(([text, role]) => `<b style="color:var(--${role})">${text}</b>`);
  return `${gradient && waiting ? "so far" : "grad"} ${numbers.join(" … ")}`;
}

// The gradient that a learner's own engine gave, where that is not the true one.
function learnersHtml({ outputs }) {
  const wrong = nudge.isMoved || data.quiz ? [] : outputs.filter((node) => "learners" in node);
  if (!wrong.length) return "";
  return `<span class="yours">yours ${outputs.length > 1 ? `differ at ${wrong.length}` : numberText(wrong[0].learners, data.digits, true)}</span>`;
}

// Values that almost cancel get more digits, or two boxes reading 1 would differ by 0.00001.
function valueDigits(node) {
  const rough = Math.max(1, data.digits - 2);
  const needed = node.uses.slice(0, 8).map((use) => operandDigits(use.node, rough) ?? 0);
  return Math.max(data.digits, ...needed.filter((digits) => digits < 15));
}

function boxHtml(box, scene) {
  if (box.array) return arrayBoxHtml(box, scene);
  const node = box.first;
  const value = `<span class="value">${box.folded ? valueText(box) : numberText(node.value, valueDigits(node))}</span>`;
  const name = math(nameElement(node));
  if (box.folded) {
    const named = box.results === 1 && !box.part.mark ? `${name}: ` : "";
    const notes = box.part.notes.join(", ");
    return [`${named}<strong>${titleHtml(box.part)}</strong>`, ...(notes ? [`<small>${escaped(notes)}</small>`] : []), value];
  }
  if (box.given) return [`${name} = ${value}`];
  const formula = withNames(node.kind.forward, node);
  const isClear = node.edges.every(({ source }) => !source || scene.boxOf.get(source).results === 1);
  if (!isClear || lengthOf(formula) > LONGEST_FORMULA) return [`${name} <small>${escaped(node.kind.word)}</small>`, value];
  const right = `<span class="formula">${math(formula)}</span>`;
  return lengthOf(name + formula) > LONGEST_LINE ? [name, right, value] : [`${name} = ${right}`, value];
}

function arrowHtml(points, down) {
  // Points come in pairs: straight within a rank, and a curve from one rank to the next.
  const along = down ? 1 : 0;
  const way = Math.sign(points.at(-1)[along] - points[0][along]);
  const shifted = (point, forward, sideways = 0) => point.map((x, axis) => x + (axis === along ? way * forward : sideways));
  const tip = points.at(-1);
  const route = [...points.slice(0, -2), shifted(points.at(-2), -6), shifted(tip, -6)];
  const path = route.map((point, place) => {
    if (place % 2 || !place) return `${place ? "L" : "M"}${point}`;
    const half = Math.abs(point[along] - route[place - 1][along]) / 2;
    return `C${shifted(route[place - 1], half)} ${shifted(point, -half)} ${point}`;
  });
  return `<path d="${path.join("")}"/><polygon points="${tip} ${shifted(tip, -7, 3)} ${shifted(tip, -7, -3)}"/>`;
}

function graphStage(onChoose) {
  const [stage, drawing] = [$("stage"), $("drawing")];
  const view = viewport(stage, drawing);
  let scene, elements, sizes, arrows, links, layouts, shown;

  // With `again`, the scene is the last one with other numbers, and should move as little as it can.
  function draw(next, again = false) {
    const widths = again ? elements.map((element) => element.offsetWidth) : [];
    scene = next;
    links = scene.links;
    const contents = scene.boxes.map((box) => boxHtml(box, scene).map((line) => `<span>${line}</span>`).join("") + learnersHtml(box));
    const longest = scene.boxes.map((box) => gradientHtml(box, box.atTurn));
    for (const move of scene.moves) {
      const html = gradientHtml(move.taker, move);
      if (lengthOf(html) > lengthOf(longest[move.taker.number])) longest[move.taker.number] = html;
    }
    // Measured with its longest gradient, a box never changes its size from step to step.
    drawing.innerHTML = "<svg aria-hidden='true'></svg>" + scene.boxes.map((box) => {
      const gradient = quiz.isOn() && !box.array ? gradientHtml(box, { gradient: [["+0.0000000", "muted"]], waiting: 1 }) : longest[box.number];
      const isColumn = box.array?.gradient && box.array.values.shape.length && columnsOf(box.array.values) === 1;
      const classes = ["node", box.folded && "folded", box.outside && "outside", box.array && "array", isColumn && "column"].filter(Boolean).join(" ");
      const opens = box.folded && !box.outside ? ' aria-expanded="false" title="Open this box"' : "";
      return `<button class="${classes}" id="b${box.number}"${opens}>${contents[box.number]}<span class="gradient">${gradient}</span></button>`;
    }).join("");
    elements = [...drawing.children].slice(1);
    sizes = elements.map((element, number) => [Math.max(element.offsetWidth + 1, widths[number] ?? 0), element.offsetHeight]);
    elements.forEach((element, number) => {
      element.style.width = `${sizes[number][0]}px`;
      element.onclick = () => onChoose(scene.boxes[number]);
      element.onfocus = () => element.matches(":focus-visible") && view.follow([element]);
    });
    const ends = links.map((move) => [move.taker.number, move.giver.number]);
    const ways = again ? [shown.down] : { LR: [false], TB: [true] }[data.direction] ?? [false, true];
    layouts = ways.map((down) => layOut(sizes, ends, down));
    if (!again && !scene.opened) askForHeight(layouts[0]([1, 1e9]).size);
    arrange(!again);
  }

  // In a notebook the stage is as tall as the graph needs, if the window has room.
  function askForHeight([width, height]) {
    const scale = Math.min(1.25, Math.max(COMFORTABLE, view.room()[0] / width));
    const below = stage.parentNode.clientHeight - stage.clientHeight; // the source, if it is a strip
    stage.parentNode.style.setProperty("--wanted", `${Math.ceil(height * scale) + 2 * MARGIN + below}px`);
  }

  // Across or down, whichever the stage can show larger.
  function arrange(afresh) {
    const merit = (layout) => view.fitting(...layout.size) * (layout.down ? 1 : 1.15);
    shown = layouts.map((within) => within(view.room())).reduce((a, b) => (merit(b) > merit(a) ? b : a));
    elements.forEach((element, number) => {
      [element.style.left, element.style.top] = [0, 1].map((axis) => `${shown.centres[number][axis] - sizes[number][axis] / 2}px`);
    });
    drawing.firstChild.innerHTML = shown.lines.map((points) => `<g class="edge">${arrowHtml(points, shown.down)}</g>`).join("");
    arrows = [...drawing.firstChild.children];
    view.resize(shown.size, afresh);
  }

  // The last frame that is `played` may be the one before `at`, while a question is open.
  function paint(at, played, glide) {
    const frame = scene.frames[at];
    const done = scene.frames.slice(0, played + 1);
    const moves = new Set(done.map((each) => each.move).filter(Boolean));
    const latest = new Map(done.some((each) => each.isTurn) ? scene.boxes.map((box) => [box, box.atTurn]) : []);
    for (const move of moves) latest.set(move.taker, move);
    const waiting = new Set(scene.frames.slice(at + 1).map((each) => each.box));
    scene.boxes.forEach((box, number) => {
      const [element, state] = [elements[number], latest.get(box)];
      const html = gradientHtml(box, state);
      if (element.painted !== html) element.lastChild.innerHTML = element.painted = html;
      element.classList.toggle("waiting", waiting.has(box));
      element.classList.toggle("lit", boxesIn(frame).includes(box));
      element.dataset.sign = state?.gradient?.length === 1 ? state.gradient[0][1] : "";
    });
    links.forEach((move, place) => {
      const [arrow, isLit] = [arrows[place], move === frame.move || move.giver === frame.box];
      arrow.classList.toggle("waiting", waiting.has(move.giver));
      arrow.classList.toggle("lit", isLit);
      arrow.classList.toggle("back", move === frame.move);
      arrow.classList.toggle("many", move.edges > 1);
      arrow.classList.toggle("closed", moves.has(move) && move.edges === 1 && move.edge.slope === null);
      arrow.dataset.sign = !moves.has(move) ? "" : move.edges > 1 ? "mixed" : signRole(move.edge.share);
      if (isLit) arrow.parentNode.append(arrow); // on top of any that share its way
    });
    const focus = frame.phase === "Start" ? [scene.frames[1].box ?? scene.boxes[0]] : frame.isTurn ? [scene.boxes.at(-1)] : boxesIn(frame);
    view.follow(focus.map((box) => elements[box.number]), glide);
  }

  return { view, draw, refit: () => arrange(false), paint, focusOn: (box) => elements[box?.number ?? 0].focus({ preventScroll: true }) };
}
