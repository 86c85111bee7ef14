// Ties the controls, the trainer and the views together.
class Playground {
  // How far into a frame each job may go on. The rest of the frame is for drawing.
  static TRAINING_MS = 4;
  static MEASURING_MS = 6;

  constructor(setup) {
    this.setup = setup;
    this.survey = new Survey(setup);
    Array.from(this.survey.measure(this.survey.model.weights));
    this.network = new NetworkView(setup);
    this.output = new OutputView(setup, this.survey.losses);
    this.losses = new LossChart();
    this.bars = new GradientBars();
    this.playing = this.frameIsDue = false;
    this.inSight = true;
    this.pointed = this.row = null;
    this.listenToControls();
    this.listenToViews();
    this.layOut();
    this.reset();
  }

  layOut() {
    readColours(this.setup.colours);
    this.network.layOut();
    this.output.layOut();
    this.losses.layOut();
    this.bars.layOut(this.network, this.setup.units);
  }

  reset() {
    const { schedule, known } = this.setup.optimizer,
      kept = this.trainer?.chosenRate ?? null;
    this.trainer = new Trainer(this.setup);
    this.startingRate = this.trainer.rate;
    this.notes = new Notes(this);
    if (!schedule && known === null) this.trainer.chosenRate = kept;
    this.losses.points = [];
    this.stoppedBy = "";
    this.setPlaying(false);
  }

  setPlaying(playing) {
    this.playing = playing;
    byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
    byId("note").setAttribute("aria-live", playing ? "off" : "polite");
    if (playing) return this.askForFrame();
    const isEvaluable = () => {
      this.look = null;
      this.measure();
      return Number.isFinite(this.survey.training.loss);
    };
    // As at the end of `fit`, the default optimiser does not rest at weights that have no loss.
    if (!isEvaluable() && !this.trainer.goBack(isEvaluable)) isEvaluable();
    this.draw();
  }

  askForFrame() {
    if (this.frameIsDue || !this.playing || !this.inSight) return;
    this.frameIsDue = true;
    requestAnimationFrame(() => {
      this.frameIsDue = false;
      if (this.playing) this.frame();
      this.askForFrame();
    });
  }

  frame() {
    if (this.drawingIsDue) return this.draw();
    const start = performance.now();
    let left = +byId("speed").value;
    do this.stoppedBy = this.trainer.step();
    while (!this.stoppedBy && --left && performance.now() < start + Playground.TRAINING_MS);
    if (this.stoppedBy) return this.setPlaying(false);
    // A model that takes several frames to measure is given one more to be drawn in.
    const isSlow = Boolean(this.look);
    this.drawingIsDue = this.measure(start + Playground.MEASURING_MS);
    if (this.trainer.checkpoints && !Number.isFinite(this.survey.training.loss))
      this.drawingIsDue = false; // it is about to go back
    if (this.drawingIsDue && !isSlow) this.draw();
  }

  // Starts a look at the present weights, or carries one on. Says whether it is finished.
  measure(deadline = Infinity) {
    const { steps, weights } = this.trainer;
    const look = (this.look ??= { steps, work: this.survey.measure(weights) });
    while (!look.work.next().done) if (performance.now() > deadline) return false;
    this.losses.note(look.steps, this.survey);
    this.notes.see(this.survey.training.loss);
    this.look = null;
    return true;
  }

  draw() {
    const { setup, trainer, survey, network, pointed } = this,
      isGradient = byId("gradients").checked;
    this.drawingIsDue = false;
    this.example = this.row === null ? null : survey.example(this.row);
    network.draw(isGradient ? trainer.gradient : trainer.weights, this, isGradient);
    this.output.draw(survey, pointed?.unit ?? null);
    this.output.drawChoice(this.row);
    this.losses.draw();
    const sizes = this.bars.draw(survey.squaredDeltas);

    write(byId("steps"), trainer.steps.toLocaleString("en"));
    // Each picture of weights has a scale of its own, so only links can be given numbers.
    const most = shown(network.most, 2);
    const [low, high] = network.links.length ? [`−${most}`, `+${most}`] : ["below 0", "above 0"];
    write(byId("key"), `${isGradient ? "gradient" : "weight"} ${low}`);
    write(byId("key-end"), high);
    for (const [id, score] of [
      ["training", survey.training],
      ["held-out", survey.heldOut],
    ]) {
      byId(id).hidden = !score;
      if (score)
        write(
          byId(id).lastElementChild,
          `<b>${shown(score.loss)}</b>${setup.classes ? ` <span>${percent(score.accuracy)} right</span>` : ""}`,
        );
    }
    if (setup.classes && setup.outputs.length === 1)
      write(byId("cut"), `${setup.classes.areLogits ? "logit" : "output"} cut at ${shown(survey.cut, 6)}`);
    const inStripes = network.tiles.some(({ fit }) => fit === "stripes");
    this.notes.draw(sizes, this.example ? aboutExample(this.example, setup, inStripes) : "");
    this.showFields();
    this.showTip();
  }

  // A field is left alone while the reader is typing in it or copying from it.
  showFields() {
    const { rate, weights } = this.trainer,
      focus = document.activeElement;
    if (focus !== byId("rate")) byId("rate").value = rate >= 0 ? +rate.toPrecision(4) : "";
    const { schedule, known } = this.setup.optimizer;
    byId("own-rate").hidden = this.trainer.chosenRate === null;
    write(byId("own-rate"), `back to ${schedule || known !== null ? "the schedule" : shown(this.startingRate, 4)}`);
    if (focus !== byId("rate-slider") && rate > 0) byId("rate-slider").value = Math.log10(rate);
    if (!this.playing) this.showWeights();
    else if (focus !== byId("weights")) byId("weights").value = `[${weights.subarray(0, 3)},…`;
  }

  // Thousands of numbers take longer than a frame to lay out, so in play they wait to be asked for.
  showWeights() {
    byId("weights").value = JSON.stringify(this.setup.exported.map((k) => this.trainer.weights[k]));
  }

  showTip() {
    const tip = byId("tip"),
      { pointed } = this;
    tip.hidden = !pointed;
    if (!pointed) return;
    write(tip, tipFor(pointed, this));
    const page = tip.parentNode.getBoundingClientRect(),
      { offsetWidth: width, offsetHeight: height } = tip;
    const [x, y] = [pointed.x - page.left, pointed.y - page.top];
    tip.style.left = `${Math.max(4, x + width + 28 < page.width ? x + 22 : x - width - 22)}px`;
    tip.style.top = `${clamp(y + 14, 4, page.height - height - 4)}px`;
  }

  listenToControls() {
    byId("play").onclick = () => this.setPlaying(!this.playing);
    byId("reset").onclick = () => this.reset();
    byId("step").onclick = () => {
      this.stoppedBy = this.trainer.step();
      this.setPlaying(false);
    };
    byId("speed").value = this.setup.batches.size < this.setup.examples ? 10 : 1;
    byId("gradients").onchange = () => this.draw();
    const chooseRate = (rate) => {
      const before = this.trainer.rate;
      if (rate === null || (rate >= 0 && rate < Infinity)) this.trainer.chosenRate = rate;
      this.notes.seeRate(before, this.trainer.rate);
      this.draw();
    };
    // Not at each key, or the 1 of 1e-3 would wreck the run.
    byId("rate").onchange = ({ target }) => chooseRate(target.valueAsNumber);
    byId("own-rate").onclick = () => {
      chooseRate(null);
      byId("play").focus(); // this button has gone
    };
    byId("rate").onblur = () => this.showFields(); // which replaces anything that was no rate
    byId("rate-slider").oninput = ({ target }) => chooseRate(+(10 ** target.value).toPrecision(2));
    byId("weights").onfocus = ({ target }) => {
      this.showWeights();
      target.select();
    };
    byId("copy").onclick = ({ target }) => {
      this.setPlaying(false);
      byId("weights").select();
      // The newer way to the clipboard is closed to a sandboxed page.
      target.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
      setTimeout(() => (target.textContent = "Copy"), 1500);
    };
  }

  listenToViews() {
    const change = (changes) => {
      Object.assign(this, changes).draw();
      return true;
    };
    const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    const onArrows = (element, move, leave) =>
      element.addEventListener("keydown", (event) => {
        if (event.key === "Escape") return leave() && event.preventDefault();
        if (!ARROWS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        move(...ARROWS[event.key]);
      });
    const turn = (place, by, count) => (place + by + count) % count;

    const model = byId("model"),
      leave = () => this.pointed && change({ pointed: null });
    model.onpointermove = model.onpointerdown = (event) => {
      const pointed = this.network.find(event);
      if (pointed || this.pointed) change({ pointed });
    };
    model.onpointerleave = ({ pointerType }) => pointerType === "mouse" && leave();
    model.onblur = leave;
    let unit = 0,
      link = 0;
    const walk = (across, down) => {
      const stops = this.network.stops();
      if (this.pointed) unit = turn(unit, across, stops.length);
      link = across || !this.pointed ? 0 : turn(link, down, stops[unit].length);
      change({ pointed: stops[unit][link] });
    };
    onArrows(model, walk, leave);

    const plot = byId("plot");
    plot.onclick = (event) => {
      const row = this.output.find(event);
      change({ row: row === this.row ? null : row, pointed: null });
    };
    plot.onpointermove = (event) =>
      (plot.style.cursor = this.output.find(event) === null ? "" : "pointer");
    const nextRow = (across, down) =>
      change({ row: this.row === null ? 0 : turn(this.row, across + down, this.output.count) });
    onArrows(plot, nextRow, () => this.row !== null && change({ row: null }));

    const again = () => {
      if (!plot.clientWidth) return; // the page is hidden
      this.layOut();
      this.draw();
    };
    new ResizeObserver(again).observe(model);
    addEventListener("themechange", again);
    new IntersectionObserver((entries) => {
      this.inSight = entries.at(-1).isIntersecting;
      this.askForFrame();
    }).observe(document.querySelector("main"));
  }
}

// `formulas` are the graph and the optimiser, which Python has written above this script.
pageData.then((data) => {
  const optimizer = { ...data.optimizer, ...formulas.optimizer };
  const setup = { ...data, graph: formulas.graph, optimizer, table: Float64Array.from(data.table) };
  window.playground = new Playground(setup);
});
