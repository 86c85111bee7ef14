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
      saturated: `Saturated: its slope is under ${shown(setup.judging.flat)} for every example.`,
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

// The note on how the run is going: `fit`'s verdict, in its words, and then what was measured.
class Notes {
  // In play a note stands long enough to be read, in milliseconds.
  static HOLD = 1500;
  static HOLD_WARNING = 4000;
  best = Infinity;
  highest = -Infinity;

  constructor(page) {
    this.page = page;
    this.judging = page.setup.judging;
  }

  see(loss) {
    if (!Number.isFinite(loss)) return;
    this.best = Math.min(this.best, loss);
    this.highest = Math.max(this.highest, loss);
  }

  seeRate(from, to) {
    if (!this.page.trainer.steps || from === to) return;
    this.rateHasChanged = true;
    if (to > from && (this.raised || !this.hasGrown())) this.raised = { from, ...this.raised, to };
  }

  // The same test as in nn/training/verdict.py. Here the loss is of every row, and has no noise.
  hasGrown() {
    const { loss } = this.page.survey.training,
      { constant, margin } = this.judging;
    const isWorse = !(loss - margin * Math.abs(loss) <= this.best);
    return isWorse && !(loss <= (this.best + (constant ?? this.highest)) / 2);
  }

  verdict() {
    const { survey, trainer } = this.page,
      { sentences, constant, toBeat, margin, fewestSteps } = this.judging,
      { loss } = survey.training;
    if (trainer.steps < fewestSteps) return "";
    const figures = { loss: shown(loss), best: shown(this.best), constant: shown(constant ?? NaN) };
    figures.margin = loss < constant && figures.loss !== figures.constant ? ` by ${percent(margin)}` : "";
    const say = (kind) =>
      `<b>Step ${trainer.steps.toLocaleString("en")}.</b> ${sentences[kind].replace(/\{(\w+)\}/g, (_, name) => figures[name] ?? "")}`;
    if (!this.hasGrown()) return constant !== null && loss >= toBeat ? say("stalled") : "";
    if (!this.raised) return say("grown");
    const [from, to] = [shown(this.raised.from), shown(this.raised.to)];
    return `${say("grown")} It grew after the rate was raised from ${from} to ${to}. To start over, set the rate to ${from} and Reset.`;
  }

  // `sizes` are the layers' gradients.
  facts(sizes, isWarning) {
    const { setup, survey, trainer } = this.page,
      { toBeat, tooMuch, scale, sentences } = this.judging;
    if (isWarning && this.raised && this.hasGrown()) return "";
    const idle = Object.entries({ dead: "off", saturated: "flat" }).flatMap(([state, words]) => {
      const count = survey.health.filter((one) => one === state).length;
      return count ? [`<b>${counted(count, `${state} unit`)}:</b> ${words} for every example.`] : [];
    });
    const isBehind = isWarning || !(toBeat !== null && survey.training.loss < toBeat),
      said = [...(isBehind && (isWarning || idle.length) ? scale : []), ...idle];
    const gaps = sizes.length - 1,
      fall = isBehind && gaps > 1 ? sizes.at(-1) / sizes[0] : 1;
    if (fall > tooMuch && fall < Infinity) {
      said.push(`<b>The gradient vanishes:</b> it shrinks about ${shown(fall ** (1 / gaps), 2)}× a layer.`);
      if (setup.units.find(({ z }) => z !== null).kind === "sigmoid") said.push(sentences.cure);
    }
    if (fall < 1 / tooMuch && fall > 0)
      said.push(`<b>The gradient explodes:</b> it grows about ${shown(fall ** (-1 / gaps), 2)}× a layer.`);
    if (trainer.setbacks) {
      const since = trainer.shortening ? "shortened its steps" : "come to a halt";
      said.push(`The optimiser went back ${counted(trainer.setbacks, "time")} from weights at which the loss is undefined, and has ${since}.`);
    }
    if (this.rateHasChanged && setup.optimizer.hasStrides)
      said.push("This optimiser fits a stride to each weight, which soon makes up for a new rate.");
    return said.join(" ");
  }

  draw(sizes, example) {
    const { playing, stoppedBy, trainer, setup } = this.page;
    if (!playing || performance.now() > this.heldUntil) {
      this.headline = this.verdict();
      this.rest = this.facts(sizes, Boolean(this.headline));
      this.heldUntil = performance.now() + (this.headline ? Notes.HOLD_WARNING : Notes.HOLD);
    }
    const stopped = stoppedBy && `<b>Stopped before step ${(trainer.steps + 1).toLocaleString("en")}:</b> ${stoppedBy}`;
    const parts = [stopped || this.headline, example || (stopped ? "" : this.rest)];
    write(byId("note"), parts.filter(Boolean).join(example ? "<br>" : " ") || hint(setup));
    byId("note").className = stopped || this.headline ? "warning" : "";
  }
}
