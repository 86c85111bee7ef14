// What `diagnose` found: a button for each finding, and one message at a time, so that the one
// that concerns the step is always in view.

let findingShown;

function startFindings() {
  findingShown = data.findings[0];
  for (const finding of data.findings) {
    finding.blamed = new Set(finding.nodes.map((number) => nodes[number]));
    finding.item = Object.assign(add($("messages"), "li"), { innerHTML: finding.message });
    finding.button = Object.assign(add($("kinds"), "button"), { textContent: finding.kind });
    finding.button.onclick = () => {
      if (!here().scene.frames.some((frame) => concerns(finding, frame))) closeTo(0);
      visit((frame) => concerns(finding, frame));
      paintFindings(here().scene.frames[here().at], finding);
    };
  }
}

// They are Python's findings, about Python's numbers, and they may hold a quiz's answers.
function paintFindings(frame, chosen) {
  $("findings").hidden = !data.findings.length || quiz.isOn() || nudge.isMoved;
  const lit = data.findings.filter((finding) => concerns(finding, frame));
  findingShown = chosen ?? (lit.includes(findingShown) ? findingShown : (lit[0] ?? findingShown));
  for (const finding of data.findings) {
    finding.item.className = finding !== findingShown ? "" : lit.includes(finding) ? "shown lit" : "shown";
    finding.button.ariaPressed = finding === findingShown;
    finding.button.classList.toggle("concerned", lit.includes(finding));
  }
  if (findingShown) scrollWithin($("kinds"), findingShown.button);
}

function concerns(finding, { box, move }) {
  if (finding.kind === "wrong rule" && move?.edge) return isToBlame({ move });
  if (finding.kind === "non-finite") return Boolean(box ? firstNotFinite(box) : move && (move.rule ? countNotFinite(move.rule.product) : notFinite(move.edge.share)));
  const isBlamed = (each) => each.members.some((node) => finding.blamed.has(node));
  return Boolean(box ? isBlamed(box) : move && (isBlamed(move.giver) || (move.taker.given && isBlamed(move.taker))));
}
