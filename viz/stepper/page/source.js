// The user's traced lines, with the expression in play marked. It is their text, so never markup.

function sourceListing() {
  const panel = $("source");
  const rows = [];
  const inOrder = [...data.lines.entries()].sort(([, a], [, b]) => a[0] - b[0] || a[1] - b[1]);
  let lastFile, lastScope;
  for (const [index, [file, number, inFunction, text, place]] of inOrder) {
    const scope = /^_*[^_<]/.test(inFunction) ? `def ${inFunction}` : "";
    const words = [file !== lastFile || !scope ? place : "", scope].filter(Boolean).join(" · ");
    if (file !== lastFile || scope !== lastScope) add(panel, "h2").textContent = words;
    [lastFile, lastScope] = [file, scope];
    const row = (rows[index] = add(panel, "div"));
    add(row, "small").textContent = number;
    add(row, "code").textContent = text;
  }
  panel.hidden = !rows.length;
  let lit = [];

  // A folded box's line is the call, and a node's own line may lie deep inside that call.
  return function show({ box, move }) {
    for (const row of lit) [row.className, row.lastChild.textContent] = ["", row.lastChild.textContent];
    const marks = [(box ?? move?.giver)?.part.mark, (box?.first ?? move?.edge?.node)?.mark].filter(Boolean);
    lit = marks.map((mark, place) => {
      const [line, start, end] = data.marks[mark];
      const [row, letters] = [rows[line], [...data.lines[line][3]]]; // Python counts whole characters
      const marked = Object.assign(document.createElement("mark"), { textContent: letters.slice(start, end).join("") });
      row.lastChild.replaceChildren(letters.slice(0, start).join(""), ...(end > start ? [marked] : []), letters.slice(end).join(""));
      row.className = place === marks.length - 1 ? "lit" : "calling";
      return row;
    });
    for (const row of lit) scrollWithin(panel, row.querySelector("mark") ?? row);
  };
}

// Unlike scrollIntoView, this never moves the notebook around the page.
function scrollWithin(panel, element) {
  const [outer, inner] = [panel, element].map((each) => each.getBoundingClientRect());
  if (inner.top < outer.top + 48 || inner.bottom > outer.bottom - 48) {
    panel.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
}
