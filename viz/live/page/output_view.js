// The model's answers, with the examples on top: a boundary or a surface for two inputs, a curve
// for one, and for more, how right each example is. `spots` has each example's place.
class OutputView {
  constructor(setup, firstLosses) {
    this.setup = setup;
    this.box = byId("plot");
    this.heading = byId("heading").innerHTML;
    this.count = setup.examples + setup.heldOut;
    this.cell = (row, column) => setup.table[row * setup.width + column];
    this.target = (row) => this.cell(row, setup.inputs);
    const [low, high] = setup.ranges.at(-1),
      worst = largest(firstLosses) || 1;
    this.ranges = setup.axes
      ? setup.ranges
      : [
          [low, high],
          [low, high],
        ];
    if (!setup.axes && setup.outputs.length > 1)
      this.ranges = [
        [-1, this.count],
        [-0.05 * worst, 1.05 * worst],
      ];
    this.signed = (y) => (2 * y - low - high) / (high - low); // from -1 to 1 across the targets
  }

  classColour(label) {
    return this.setup.outputs.length === 1 ? signColour(label - 0.5) : seriesColour(label);
  }

  layOut() {
    const { axes, classes } = this.setup,
      { clientWidth: width, clientHeight: height } = this.box;
    [this.pen, this.dots, this.ring] = ["answers", "dots", "ring"].map((id) => penFor(byId(id)));
    const [across, up] = this.ranges;
    this.x = (x) => (width * (x - across[0])) / (across[1] - across[0]);
    this.y = (y) => (height * (up[1] - y)) / (up[1] - up[0]);

    const tick = (side, text, style) =>
      (add(byId("axes"), "span", side, text).style.cssText = style);
    byId("axes").replaceChildren();
    if (!axes && classes) {
      const band = height / classes.names.length;
      if (band >= 11)
        classes.names.forEach((name, k) => tick("up", name, `top:${band * (k + 0.5)}px`));
      tick("across", "← wrong", "left:22%");
      tick("across", "right →", "left:78%");
    } else {
      for (const x of ticks(...across, Math.max(4, width / 64)))
        tick("across", shown(x, 6), `left:${this.x(x)}px`);
      for (const y of ticks(...up, Math.max(4, height / 64)))
        tick("up", shown(y, 6), `top:${this.y(y)}px`);
    }
    const [acrossTitle, upTitle] = this.setup.titles;
    if (acrossTitle) add(byId("axes"), "span", "title bottom", `${acrossTitle} →`);
    if (upTitle) add(byId("axes"), "span", "title top", `↑ ${upTitle}`);
    const entry = (name, k) =>
      `<span><span class="dot" style="background:${css(this.classColour(k))}"></span>${name}</span>`;
    write(byId("classes"), this.setup.legend.map(entry).join(""));

    this.stamps = Array.from({ length: this.count }, (_, row) => this.stampFor(row));
    // A fitted curve of chances ends at 0 and 1, and with several classes each example's own is 1.
    const heightOf = (row) => (classes && this.setup.outputs.length > 1 ? 1 : this.target(row));
    if (axes)
      this.drawDots((row) => [
        this.x(this.cell(row, 0)),
        this.y(axes === 2 ? this.cell(row, 1) : heightOf(row)),
      ]);
  }

  drawDots(spotOf) {
    const { dots: pen } = this,
      image = new ImageData(pen.canvas.width, pen.canvas.height),
      sharpness = image.width / pen.width;
    this.spots = Array.from({ length: this.count }, (_, row) => spotOf(row));
    this.spots.forEach(([x, y], row) => press(this.stamps[row], image, x * sharpness, y * sharpness));
    pen.putImageData(image, 0, 0);
  }

  stampFor(row) {
    const { axes, classes, examples } = this.setup;
    const radius = clamp((this.dots.width * 0.17) / Math.sqrt(this.count), 1.7, 4.5);
    const colour = css(this.colourOf(row));
    // On a surface of its own colour, a dot needs a darker rim to be seen.
    const rim = axes === 2 && !classes ? css(colours.ink, 0.55) : css(colours.paper, 0.9);
    return dotStamp(radius, ...(row < examples ? [colour, rim, 0.8] : [rim, colour, 1.3]));
  }

  colourOf(row) {
    const { classes, axes } = this.setup;
    if (classes) return this.classColour(classes.labels[row]);
    return axes === 2
      ? shade(Math.round(this.signed(this.target(row)) * 14) / 12)
      : colours.positive;
  }

  // `unit` is one whose response is to be shown in place of the model's.
  draw(survey, unit) {
    const { axes, classes, outputs, curves, units } = this.setup,
      { side, maps } = survey;
    if (axes === 1 && classes && !classes.areLogits) this.makeRoomFor(survey.outputs);
    wipe(this.pen);
    if (!axes) return classes ? this.drawLeads(survey) : this.drawAgreement(survey);
    if (axes === 1) {
      return curves.forEach((node, k) => {
        const points = Array.from(maps.get(node), (y, place) => [
          (place * this.pen.width) / (side - 1),
          this.y(y),
        ]);
        line(
          this.pen,
          points,
          curves.length > 1 ? seriesColour(k) : classes ? colours.ink : colours.negative,
          2.5,
        );
      });
    }
    // The field's pixels are centred on the map's points, so half of each outer one is cut off.
    const field = byId("field"),
      answers = outputs.map((node) => maps.get(node));
    field.style.transform = `scale(${side / (side - 1)})`;
    write(byId("heading"), unit === null ? this.heading : `Response of ${units[unit].name}`);
    if (unit !== null) paintResponse(field, maps.get(units[unit].a), side, 0.55);
    else if (classes) this.drawBoundary(field, answers, survey);
    else paintCells(field, side, side, (cell) => 0.75 * this.signed(answers[0][cell]));
  }

  // Scores that are shown as they are may lie far beyond the targets. The axis doubles to hold them.
  makeRoomFor(outputs) {
    const [across, [low, high]] = this.setup.ranges,
      middle = (low + high) / 2;
    const reach = Math.max(...outputs.map((numbers) => largest(numbers.map((y) => y - middle))));
    const factor = 2 ** clamp(Math.ceil(Math.log2(reach / (high - middle))), 0, 40),
      half = factor * (high - middle);
    if (factor === (this.factor ?? 1)) return;
    Object.assign(this, { factor, ranges: [across, [middle - half, middle + half]] }).layOut();
  }

  drawBoundary(field, answers, survey) {
    const { side } = survey,
      { names, sure } = this.setup.classes;
    const leads = names.map((_, label) =>
      answers[0].map((_, cell) => survey.lead(answers, cell, label)),
    );
    const winners = Array.from(answers[0], (_, cell) => survey.answer(answers, cell));
    const tint = (cell) => 0.42 * Real.tanh(leads[winners[cell]][cell] / sure);
    paintCells(field, side, side, tint, (cell) => this.classColour(winners[cell]));
    const { pen } = this;
    pen.beginPath();
    for (const lead of leads.slice(1)) traceZeros(pen, lead, side);
    Object.assign(pen, {
      strokeStyle: css(colours.ink, 0.75),
      lineWidth: 1.3,
      lineCap: "round",
    }).stroke();
  }

  // A band for each class. The further right an example is, the further ahead its class is.
  drawLeads(survey) {
    const { pen } = this,
      { names, labels, sure } = this.setup.classes,
      band = pen.height / names.length;
    pen.fillStyle = css(colours.faint, 0.5);
    pen.fillRect(0, 0, pen.width / 2, pen.height);
    line(
      pen,
      [
        [pen.width / 2, 0],
        [pen.width / 2, pen.height],
      ],
      colours.line,
    );
    this.drawDots((row) => {
      const lead =
        clamp(survey.lead(survey.outputs, row, labels[row]) / (2 * sure), -1e9, 1e9) || 0;
      const scatter = (row * 0.618034) % 1; // the golden ratio spreads them evenly
      return [
        pen.width * (0.5 + (0.48 * lead) / (1 + Math.abs(lead))),
        band * (labels[row] + 0.16 + 0.68 * scatter),
      ];
    });
  }

  // One output is set against its target. Of several, each example's loss is shown.
  drawAgreement(survey) {
    const { pen } = this,
      y = (number) => clamp(this.y(number), 0, pen.height);
    if (survey.outputs.length > 1)
      return this.drawDots((row) => [this.x(row), y(survey.losses[row])]);
    line(
      pen,
      [
        [0, pen.height],
        [pen.width, 0],
      ],
      colours.line,
      1,
      [4, 4],
    );
    this.drawDots((row) => [this.x(this.target(row)), y(survey.outputs[0][row])]);
  }

  drawChoice(row) {
    wipe(this.ring);
    if (row === null) return;
    for (const [colour, lineWidth] of [
      [colours.paper, 5],
      [colours.mark, 2.5],
    ]) {
      this.ring.beginPath();
      this.ring.arc(...this.spots[row], 7.5, 0, 2 * Math.PI);
      Object.assign(this.ring, { strokeStyle: css(colour), lineWidth }).stroke();
    }
  }

  // The example nearest to a place in the window, if one is near.
  find({ clientX, clientY }) {
    const { left, top } = byId("dots").getBoundingClientRect();
    let found = null,
      nearest = 16;
    this.spots.forEach(([x, y], row) => {
      const distance = Math.hypot(left + x - clientX, top + y - clientY);
      if (distance < nearest) [found, nearest] = [row, distance];
    });
    return found;
  }
}

// Copying a ready-made dot is much quicker than drawing a thousand circles.
const stamps = new Map();
function dotStamp(radius, fillStyle, strokeStyle, lineWidth) {
  const key = [radius, fillStyle, strokeStyle, devicePixelRatio].join();
  if (!stamps.has(key)) {
    const middle = Math.ceil(radius + 1);
    const pen = penFor(document.createElement("canvas"), 2 * middle, 2 * middle);
    Object.assign(pen, { fillStyle, strokeStyle, lineWidth }).arc(middle, middle, radius + 0.3, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
    stamps.set(key, pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height));
  }
  return stamps.get(key);
}

// Lays a stamp over an image, centred on x and y. The canvas's own drawImage is far slower.
function press({ data: ink, width: size }, { data, width, height }, x, y) {
  const left = Math.round(x - size / 2),
    top = Math.round(y - size / 2);
  for (let down = Math.max(0, -top); down < Math.min(size, height - top); down++) {
    for (let across = Math.max(0, -left); across < Math.min(size, width - left); across++) {
      const from = 4 * (down * size + across),
        to = 4 * ((top + down) * width + left + across);
      if (!ink[from + 3]) continue;
      const cover = ink[from + 3] + data[to + 3] * (1 - ink[from + 3] / 255),
        share = ink[from + 3] / cover;
      for (let k = 0; k < 3; k++) data[to + k] += (ink[from + k] - data[to + k]) * share;
      data[to + 3] = cover;
    }
  }
}

// Adds to the pen's path the line along which a map is 0, one square of the map at a time.
function traceZeros(pen, map, side) {
  const [across, down] = [pen.width / (side - 1), pen.height / (side - 1)];
  const CORNERS = [
    [0, 0],
    [1, 0],
    [1, 1],
    [0, 1],
    [0, 0],
  ];
  for (let cell = 0; cell < side * (side - 1); cell++) {
    const above =
      (map[cell] > 0) + (map[cell + 1] > 0) + (map[cell + side] > 0) + (map[cell + side + 1] > 0);
    if (above % 4 === 0 || cell % side === side - 1) continue;
    for (let k = 0, crossings = 0; k < 4; k++) {
      const [[x0, y0], [x1, y1]] = [CORNERS[k], CORNERS[k + 1]];
      const a = map[cell + x0 + y0 * side],
        b = map[cell + x1 + y1 * side],
        t = a / (a - b);
      if (a > 0 === b > 0) continue;
      const x = (cell % side) + x0 + t * (x1 - x0),
        y = Math.floor(cell / side) + y0 + t * (y1 - y0);
      pen[crossings++ % 2 ? "lineTo" : "moveTo"](x * across, y * down);
    }
  }
}
