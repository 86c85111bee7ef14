// The quiz: it asks for each share of the whole graph before the page shows it.

const quiz = {
  results: new Map(), // for each question that is settled, whether the first try was right

  isQuestion: (at) => data.quiz && trail.length === 1 && "move" in trail[0].scene.frames[at],
  isOpen: (at) => quiz.isQuestion(at) && !quiz.results.has(at),
  // While it is on, whatever would give an answer away is put aside.
  isOn: () => data.quiz && quiz.results.size < trail[0].scene.moves.length,

  firstOpen: () => trail[0].scene.frames.findIndex((frame, at) => frame.move && !quiz.results.has(at)),

  ask: (move) => [`${leadIn(move)}What share does ${nameHtml(move.edge.node)} pass back to ${nameHtml(move.edge.source)}?`, moveWorking(move, true)],

  paint(at) {
    const right = [...quiz.results.values()].filter(Boolean).length;
    $("score").textContent = quiz.results.size ? `${right} of ${quiz.results.size} right` : "";
    $("guess").hidden = !quiz.isQuestion(at);
    $("guess").placeholder = quiz.isOpen(at) ? "the share" : "Enter: next";
    // They keep their places, so that the second half of a double click hits nothing else.
    for (const id of ["check", "reveal", "finish"]) $(id).style.visibility = quiz.isOpen(at) ? "" : "hidden";
    $("check").hidden = $("reveal").hidden = $("finish").hidden = !quiz.isQuestion(at);
    $("again").hidden = quiz.isOn() || quiz.isQuestion(at);
  },

  settle(right, verdict) {
    quiz.results.set(here().at, right);
    show(here().at);
    $("verdict").textContent = verdict;
    $("guess").focus({ preventScroll: true });
  },

  check() {
    const [guess, { edge }] = [readNumber($("guess").value), here().scene.frames[here().at].move];
    const asShown = product([edge.node.gradient, edge.slope ?? 0].map((x) => rounded(x, factorDigits(edge))));
    if (typeof guess === "string") $("verdict").textContent = guess;
    else if (agrees(guess, edge.share) || (edge.share && agrees(guess, asShown))) quiz.settle(true, "Right.");
    else quiz.settle(false, `Not ${$("guess").value.trim()}: the working is above.`);
  },

  start() {
    $("quiz").hidden = !data.quiz;
    $("check").onclick = quiz.check;
    $("reveal").onclick = () => quiz.settle(false, "");
    $("finish").onclick = () => {
      while (quiz.isOn()) quiz.results.set(quiz.firstOpen(), false);
      go(here().at);
    };
    $("again").onclick = () => {
      closeTo(0);
      quiz.results.clear();
      go(0);
      $("next").focus();
    };
    $("guess").onkeydown = (event) => {
      if (event.key !== "Enter" || hasModifier(event)) return;
      event.preventDefault();
      if (quiz.isOpen(here().at)) quiz.check();
      else go(here().at + 1);
    };
    // Typing on, once a question is settled, answers the next one.
    $("guess").oninput = () => {
      const typed = $("guess").value;
      if (quiz.isOpen(here().at) || !quiz.isOn()) return;
      go(quiz.firstOpen());
      $("guess").value = typed;
    };
  },
};

// Within 1%, or the same to the digits that the page shows.
const agrees = (guess, answer) => numberText(guess) === numberText(answer) || Math.abs(guess / answer - 1) <= 0.01;

// A number as a person might type it, or else a sentence that asks again.
function readNumber(typed) {
  const plain = typed
    .replace(/(\d)\s*([¼-¾⅐-⅞])/g, "$1 $2")
    .replace(/10([⁺⁻⁰¹²³⁴-⁹])/g, "10^$1")
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[‐-―−]/g, "-")
    .replaceAll("⁄", "/")
    .replace(/\s*[×x*·]\s*10\s*(?:\^|\*\*)\s*\(?([-+]?\d+)\)?/g, "e$1")
    .replace(/\(([^()/]*)\)/g, "$1")
    .replace(/^\s*([-+]?)\s*\((.*)\)\s*$/, "$1$2")
    .replace(/([-+])\s+/g, "$1")
    .trim();
  if (plain === "nan") return NaN;
  const [, thousands] = plain.match(/(?:^|[-+/\s])([1-9]\d{0,2},\d{3})(?![\d,.])/) ?? [];
  if (thousands) return `Is that ${thousands.replace(",", "")} or ${thousands.replace(",", ".")}? Type it without the comma.`;
  const bare = plain.replace(/[1-9]\d{0,2}(,\d{3})+(?!\d)/g, (found, _, start) => (/[\d.,]/.test(plain[start - 1] ?? "") ? found : found.replaceAll(",", "")));
  const DECIMAL = String.raw`[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|Infinity)`;
  const form = new RegExp(String.raw`^(?:([-+]?)(\d+) (?=\d+/\d+$))?(${DECIMAL})(?:\s*/\s*(${DECIMAL}))?$`);
  const [, sign, whole = 0, top, bottom = 1] = bare.replaceAll(",", ".").replace(/inf(inity)?|∞/, "Infinity").match(form) ?? [];
  const x = (sign === "-" ? -1 : 1) * (Number(whole) + top / bottom);
  return Number.isNaN(x) ? "Type a number, such as -0.25, 1e-3 or 1/4." : x;
}
