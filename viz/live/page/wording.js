// What the page says. The names in `setup` are HTML, which Python has escaped.
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const percent = (share) => `${Math.floor(share * 1000) / 10}%`; // 100% means every example
const tableOf = (rows) =>
  rows.map(([name, x]) => `<dt>${name}</dt><dd>${shown(x, 4)}</dd>`).join("");

function tipFor({ parameter, unit }, { setup, trainer, survey, example }) {
  const about = (k, role) =>
    `<h3>${setup.names[k]}</h3><dl>${tableOf([
      [role, trainer.weights[k]],
      ["gradient", trainer.gradient[k]],
      ["next update", trainer.nextUpdate(k)],
    ])}</dl>`;
  const parts = [];
  if (unit !== null) {
    const { name, kind, bias } = setup.units[unit];
    const health = {
      dead: "Dead: it is off for every example, so no gradient passes.",
      saturated: `Saturated: its slope is under ${shown(setup.flat)} for every example.`,
    }[survey.health[unit]];
    const numbers = Object.entries(example?.units[unit] ?? {}).map(([key, x]) => [
      `<i>${key}</i>`,
      x,
    ]);
    parts.push(
      `<h3>${name} <small>${kind}</small></h3>${health ? `<p>${health}</p>` : ""}<dl>${tableOf(numbers)}</dl>`,
    );
    if (parameter === null && bias !== null) parts.push(about(bias, "bias"));
  }
  if (parameter !== null) parts.push(about(parameter, "weight"));
  return parts.join("");
}

function aboutExample({ row, loss, outputs }, setup, inStripes) {
  const some = (numbers) =>
    Array.from(numbers.slice(0, 4), (x) => shown(x)).join(", ") + (numbers.length > 4 ? ", …" : "");
  const numbers = setup.table.subarray(row * setup.width, (row + 1) * setup.width),
    { classes } = setup;
  const name = row < setup.examples ? `Row ${row}` : `Held-out row ${row - setup.examples}`;
  const answer =
    classes && outputs.length > 1
      ? `class ${classes.labels[row]}, answer ${outputs.indexOf(Math.max(...outputs))}`
      : `target ${some(numbers.subarray(setup.inputs))}, output ${some(outputs)}`;
  const input = setup.inputs > 4 ? "" : `input ${some(numbers.subarray(0, setup.inputs))}; `;
  const stripes = inStripes
    ? " Stripes are <i>z</i>, <i>a</i> and <i>δ</i>: point at a unit to read them."
    : "";
  return `<b>${name}:</b> ${input}${answer}, loss ${shown(loss)}.${stripes}`;
}

// What is holding the network back, if anything shows. `sizes` are the layers' gradients.
function remarks(sizes, health) {
  const found = [],
    fall = sizes.at(-1) / sizes[0],
    gaps = sizes.length - 1;
  if (gaps > 1 && fall > 1000 && fall < Infinity) {
    found.push(
      `<b>The gradient vanishes.</b> It shrinks about ${shown(fall ** (1 / gaps), 2)}× a layer on its way back, so the first ` +
        "layers get almost none. Try tanh with <code>init=xavier()</code>, relu with <code>init=he()</code>, or fewer layers.",
    );
  }
  if (gaps > 1 && fall < 1 / 1000 && fall > 0) {
    found.push(
      `<b>The gradient explodes.</b> It grows about ${shown(fall ** (-1 / gaps), 2)}× a layer on its way back. Try smaller starting weights.`,
    );
  }
  const states = { dead: "off", saturated: "flat" };
  for (const [state, words] of Object.entries(states)) {
    const count = health.filter((one) => one === state).length;
    if (count) found.push(`<b>${counted(count, `${state} unit`)}:</b> ${words} for every example.`);
  }
  return found.join(" ");
}
