// What the page says. The names in `setup` are HTML, which Python has escaped.
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
// 100% means every example.
const percent = (share) => `${Math.min(Math.round(share * 1000), share < 1 ? 999 : 1000) / 10}%`;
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

const hint = ({ units }) =>
  units.length
    ? "Point at a link or a unit for its numbers. Click an example to follow it through."
    : "Point at a parameter for its gradient. Click an example for its loss.";

function idleUnits({ health }) {
  const about = ([state, words]) => {
    const count = health.filter((one) => one === state).length;
    return count ? [`<b>${counted(count, `${state} unit`)}:</b> ${words} for every example.`] : [];
  };
  return Object.entries({ dead: "off", saturated: "flat" }).flatMap(about).join(" ");
}

// What is holding the network back, if anything shows. `sizes` are the layers' gradients.
function warnings(sizes, { setup, survey, losses, bars }) {
  const { loss, accuracy } = survey.training,
    firstLoss = losses.points[0][1];
  if (accuracy === 1) return "";
  if (firstLoss > 0 && loss > 10 * firstLoss) {
    const cure = setup.scaleAdvice || "Reset, and try a smaller rate.";
    return `<b>The loss has grown</b> from ${shown(firstLoss)} to ${shown(loss)}. ${cure}`;
  }
  // A few idle units do no harm, but half of a layer does.
  const isChoked = ({ neurons }) =>
    2 * neurons.filter((u) => survey.health[u]).length >= neurons.length;
  if (bars.layers.some(isChoked)) {
    const cure = setup.scaleAdvice || "Try a smaller rate, or smaller starting weights.";
    return `${idleUnits(survey)} ${cure}`;
  }
  const gaps = sizes.length - 1,
    fall = gaps > 1 ? sizes.at(-1) / sizes[0] : 1;
  if (fall > setup.tooMuch && fall < Infinity) {
    return (
      `<b>The gradient vanishes.</b> It shrinks about ${shown(fall ** (1 / gaps), 2)}× a layer on its way back, so the first ` +
      "layers get almost none. Try tanh with <code>init=xavier()</code>, relu with <code>init=he()</code>, or fewer layers."
    );
  }
  if (fall < 1 / setup.tooMuch && fall > 0) {
    return `<b>The gradient explodes.</b> It grows about ${shown(fall ** (-1 / gaps), 2)}× a layer on its way back. Try smaller starting weights.`;
  }
  return "";
}
