// The quiz: it asks for each share of the whole graph before the page shows it.
//
// A question belongs to the frame `at`. It can `ask`, which gives [sentence, working], and `judge`
// what was typed, which gives true, false, or a sentence that asks again.

const quiz = {
  questions: [],
  results: [], // for each question that is settled, whether the first try was right

  // While it is on, whatever would give an answer away is put aside.
  isOn: () => quiz.results.length < quiz.questions.length,
  current: () => quiz.questions[quiz.results.length],
  isOpen: (at) => quiz.current()?.at === at,
  isQuestion: (at) => data.quiz && trail.length === 1 && "move" in trail[0].scene.frames[at],

  restart() {
    const about = (move) => (move.rule ? arrayQuestions(move) : [shareQuestion(move)]);
    quiz.questions = trail[0].scene.frames.flatMap(({ move }, at) => (data.quiz && move ? about(move) : []).map((question) => ({ ...question, at })));
    quiz.results = [];
  },

  paint(at) {
    const [right, isOpen] = [quiz.results.filter(Boolean).length, quiz.isOpen(at)];
    $("score").textContent = quiz.results.length ? `${right} of ${quiz.results.length} right` : "";
    $("guess").placeholder = isOpen ? quiz.current().hint : "↵ next";
    for (const id of ["guess", "check", "reveal", "finish"]) $(id).hidden = !quiz.isQuestion(at);
    // They keep their places, so that the second half of a double click hits nothing else.
    for (const id of ["check", "reveal", "finish"]) $(id).style.visibility = isOpen ? "" : "hidden";
    $("again").hidden = quiz.isOn() || quiz.isQuestion(at);
    if (isOpen) quiz.current().decorate?.();
  },

  settle(right, verdict) {
    quiz.results.push(right);
    show(here().at);
    $("verdict").textContent = verdict && quiz.isOpen(here().at) ? `${verdict} Now the next question.` : verdict;
    $("guess").focus({ preventScroll: true });
  },

  check() {
    const typed = $("guess").value.trim();
    const verdict = quiz.current().judge(typed);
    if (typeof verdict === "string") $("verdict").textContent = verdict;
    else quiz.settle(verdict, verdict ? "Right." : `Not ${typed}: the working is above.`);
  },

  start() {
    quiz.restart();
    $("quiz").hidden = !data.quiz;
    $("check").onclick = quiz.check;
    $("reveal").onclick = (event) => void (event.detail < 2 && quiz.settle(false, ""));
    $("finish").onclick = () => {
      while (quiz.isOn()) quiz.results.push(false);
      go(here().at);
    };
    $("again").onclick = () => {
      closeTo(0);
      quiz.restart();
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
      if (!quiz.isOn() || quiz.isOpen(here().at)) return;
      go(quiz.current().at);
      $("guess").value = typed;
    };
  },
};

function shareQuestion(move) {
  const { edge } = move;
  const asShown = () => productOf([edge.node.gradient, edge.slope ?? 0].map((x) => rounded(x, factorDigits(edge))));
  return {
    hint: "the share",
    ask: () => [`${leadIn(move)}What share does ${nameHtml(edge.node)} pass back to ${nameHtml(edge.source)}?`, moveWorking(move, true)],
    judge: (typed) => judgeNumber(typed, edge.share, passesNothing(edge) ? 0 : asShown()),
  };
}

// Within 1%, or the same to the digits that the page shows.
const agrees = (guess, answer) => numberText(guess) === numberText(answer) || Math.abs(guess / answer - 1) <= 0.01;

// The rounded numbers on the page may lead to another answer than the exact ones, and both count.
function judgeNumber(typed, ...answers) {
  const guess = readNumber(typed);
  return typeof guess === "string" ? guess : answers.some((answer) => agrees(guess, answer));
}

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
