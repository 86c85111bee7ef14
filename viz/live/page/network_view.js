// The network: units as tiles, links between them, and the parameters that belong to no neuron.
// What the reader points at is { parameter, unit, x, y }, with null for what does not apply.
class NetworkView {
  constructor(setup) {
    this.setup = setup;
    this.box = byId("network");
    this.turn = 0;
    const used = new Set(
      setup.units.flatMap((unit) => [unit.bias, ...unit.links.map(([, k]) => k)]),
    );
    this.loose = setup.names.flatMap((_, k) => (used.has(k) ? [] : [k]));
    byId("left").classList.toggle("no-units", !setup.units.length);
  }

  layOut() {
    const { setup, box } = this;
    byId("tiles").replaceChildren();
    this.grids = []; // canvases in which each cell is a parameter
    this.links = [];
    this.tiles = [];
    this.layOutLoose();
    this.pen = penFor(byId("links"));
    if (!setup.units.length) return Object.assign(this, { columns: [], boxes: [] });
    Object.assign(this, layOutNetwork(setup, box.clientWidth, box.clientHeight));
    this.columns.forEach((column, c) => {
      this.addHeading(column, c);
      if (column.isPicture) return (this.picture = this.addTile(column.units[0], "cells").canvas);
      column.units.forEach((u) => (this.tiles[u] = this.addUnit(u, column)));
      if (column.hasLinks) this.addLinks(column);
      else if (c && setup.axes) this.addMatrix(column);
    });
  }

  addHeading(column, c) {
    const { kind } = this.setup.units[column.units[0]],
      count = column.units.length;
    const words = c ? kind : count > 1 ? "inputs" : "input",
      room = this.gap + column.width;
    const heading = add(
      byId("tiles"),
      "div",
      `heading ${room < 66 ? "narrow" : ""}`,
      `<b>${count}</b> ${room < 48 ? "" : words}`,
    );
    heading.style.left = `${column.x + column.width / 2}px`;
  }

  addTile(u, style) {
    const { x, y, size } = this.boxes[u],
      element = add(byId("tiles"), "div", `tile ${size < 24 ? "small" : ""}`);
    position(element, x, y, size);
    return { element, canvas: add(element, "canvas", style) };
  }

  addUnit(u, column) {
    const { setup, gap } = this,
      unit = setup.units[u],
      { size } = this.boxes[u];
    const weights = unit.links.map(([, k]) => k),
      isPicture = !setup.axes && weights.length > MOST_BARS;
    const tile = this.addTile(u, isPicture ? "cells" : "");
    Object.assign(tile.element.dataset, { unit: u });
    if (isPicture)
      this.addGrid(tile.canvas, weights, this.acrossFor(weights.length, unit.column), u);
    else if (setup.axes === 1 || (!setup.axes && weights.length))
      tile.pen = penFor(tile.canvas, size, size);
    if (!setup.axes && !isPicture && weights.length) {
      this.grids.push({
        canvas: tile.canvas,
        parameters: weights,
        across: weights.length,
        unit: u,
        pen: tile.pen,
      });
    }
    if (unit.column === 0)
      add(tile.element, "span", "name", unit.name).style.maxWidth = `${this.boxes[u].x - 2}px`;
    if (unit.bias !== null && size >= 24) tile.bias = add(tile.element, "span", "bias");
    tile.badge = add(tile.element, "span", "badge");

    // One example's numbers go beside the tile, or else inside it: as digits, or as colours.
    const free = column.across === 1,
      side = unit.column === this.columns.length - 1 ? "left" : "right";
    let fit = size >= 48 ? "inside" : "stripes";
    if (free && gap >= 170) fit = "line";
    if (free && gap >= 62 && column.pitch >= 31) fit = "lines";
    tile.numbers = add(tile.element, "span", `numbers ${fit} ${side}`);
    return Object.assign(tile, { fit });
  }

  // A picture of weights has the shape of what they weigh, or else is as square as can be.
  acrossFor(count, column = 0) {
    const before = this.columns[column - 1];
    if (before?.across > 1 && before.units.length === count) return before.across;
    return count === this.setup.inputs ? this.setup.across : Math.ceil(Math.sqrt(count));
  }

  addGrid(canvas, parameters, across, unit = null) {
    this.grids.push({ canvas, parameters, across, unit });
  }

  addLinks(column) {
    const { units } = this.setup,
      spread = (k, count) => (count > 1 ? k / (count - 1) - 0.5 : 0);
    column.units.forEach((u, place) => {
      const all = [...units[u].links, ...units[u].feeders.map((source) => [source, null])];
      all.forEach(([source, parameter], k) => {
        const fan = [spread(place, column.units.length), spread(k, all.length)];
        const curve = curveBetween(this.boxes[source], this.boxes[u], ...fan),
          path = new Path2D();
        path.moveTo(...curve[0]);
        path.bezierCurveTo(...curve.slice(1).flat());
        this.links.push({ parameter, source, target: u, curve, path });
      });
    });
  }

  // A row for each unit of this layer, and a column for each of its inputs.
  addMatrix(column) {
    const rows = column.units.map((u) => this.setup.units[u].links.map(([, k]) => k));
    const across = Math.max(...rows.map((row) => row.length));
    if (!across) return;
    const cell = Math.min(
      14,
      (this.gap * 0.72) / across,
      (this.box.clientHeight * 0.7) / rows.length,
    );
    const [width, height] = [cell * across, cell * rows.length],
      canvas = add(byId("tiles"), "canvas", "cells matrix");
    position(
      canvas,
      column.x - (this.gap + width) / 2,
      (this.box.clientHeight - height) / 2,
      width,
      height,
    );
    this.addGrid(
      canvas,
      rows.flatMap((row) => Array.from({ length: across }, (_, k) => row[k])),
      across,
    );
  }

  layOutLoose() {
    const holder = byId("loose"),
      { loose, setup } = this,
      few = loose.length <= (setup.units.length ? 8 : 40);
    holder.replaceChildren();
    holder.hidden = !loose.length;
    this.chips = (few ? loose : []).map((parameter) => {
      const chip = add(holder, "span", "chip", `<span>${setup.names[parameter]}</span>`),
        canvas = add(chip, "canvas", "cells");
      this.grids.push({ canvas, parameters: [parameter], across: 1, unit: null, target: chip });
      return { parameter, number: add(chip, "b") };
    });
    if (few) return;
    const across = Math.ceil(Math.sqrt(loose.length * (setup.units.length ? 16 : 1.6)));
    add(holder, "span", "", `${loose.length}${setup.units.length ? " other" : ""} parameters`);
    const canvas = add(holder, "canvas", "cells matrix");
    Object.assign(canvas, { width: across, height: Math.ceil(loose.length / across) }); // before the rest is laid out
    this.addGrid(canvas, loose, across);
  }

  // `numbers` holds each parameter's weight or gradient.
  draw(numbers, { survey, example, pointed, playing }, isGradient) {
    const most = (this.most = isGradient ? largest(numbers) : Math.max(1, largest(numbers)));
    const strength = (k, top = most) =>
      Math.sign(numbers[k]) * Math.abs(numbers[k] / top) ** 0.7 || 0;
    this.drawLinks(strength, pointed);
    for (const { canvas, parameters, across, pen } of this.grids) {
      // Gradients share one scale, or their vanishing would not show.
      const own =
        !isGradient && parameters.length > 1 && largest(parameters.map((k) => numbers[k]));
      if (pen)
        drawBars(
          pen,
          parameters.map((k) => numbers[k] / (own || most)),
        );
      else
        paintCells(canvas, across, Math.ceil(parameters.length / across), (cell) =>
          strength(parameters[cell], own || most),
        );
    }
    for (const { parameter, number } of this.chips) write(number, shown(numbers[parameter]));

    const tops =
      example &&
      Object.fromEntries(
        [..."zaδ"].map((key) => [key, largest(example.units.map((unit) => unit[key]))]),
      );
    this.turn = (this.turn + 1) % 3; // in play the tiles take turns, as they cost most of a frame
    this.tiles.forEach((tile, u) => {
      const unit = this.setup.units[u];
      const isDue = !playing || u % 3 === this.turn;
      if (survey.maps && isDue)
        drawResponse(tile, survey.maps.get(unit.a), survey.side, this.setup);
      if (tile.bias) tile.bias.style.background = css(shade(strength(unit.bias)));
      if (tile.element.dataset.health !== survey.health[u])
        tile.element.dataset.health = survey.health[u];
      tile.element.classList.toggle("pointed", pointed?.unit === u);
      write(tile.badge, survey.health[u]);
      write(tile.numbers, example ? exampleLabels(example.units[u], tile.fit, tops) : "");
    });
    if (!survey.maps && this.columns.length) this.drawInputs(example ?? survey.example(0));
  }

  drawInputs(example) {
    const { units, isPicture } = this.columns[0],
      inputs = units.map((u) => example.units[u].a);
    const across = this.acrossFor(inputs.length),
      top = largest(inputs);
    const paint = (canvas, width, cells) => {
      const colourOf = (cell) => (cells[cell] < 0 ? colours.negative : colours.ink);
      paintCells(
        canvas,
        width,
        Math.ceil(cells.length / width),
        (cell) => (0.9 * cells[cell]) / top,
        colourOf,
      );
    };
    if (isPicture) paint(this.picture, across, inputs);
    else units.forEach((u, k) => paint(this.tiles[u].canvas, 1, [inputs[k]]));
  }

  drawLinks(strength, pointed) {
    const { pen, columns } = this,
      widest = clamp(this.gap / 14, 3, this.links.length > 150 ? 4.5 : 7);
    wipe(pen);
    columns.forEach(
      (column, c) => c && !column.hasLinks && drawRibbon(pen, columns[c - 1], column),
    );
    const isLit = ({ parameter, source, target }) =>
      pointed.parameter === null
        ? [source, target].includes(pointed.unit)
        : parameter === pointed.parameter;
    const dimming = pointed && this.links.some(isLit);
    for (const link of this.links) {
      const signed = link.parameter === null ? 0 : clamp(strength(link.parameter), -1, 1),
        size = Math.abs(signed);
      const alpha = !dimming ? 0.22 + 0.7 * size : isLit(link) ? 1 : 0.1 + 0.22 * size;
      pen.strokeStyle = css(
        signed ? signColour(signed) : colours.line,
        link.parameter === null ? 0.8 : alpha,
      );
      pen.lineWidth = 0.7 + widest * size * Math.sqrt(size) + (dimming && isLit(link) ? 0.8 : 0);
      pen.setLineDash(link.parameter === null ? [3, 3] : []);
      pen.stroke(link.path);
    }
  }

  // What lies at a place in the window.
  find({ clientX: x, clientY: y, target }) {
    const unit = target.closest(".tile")?.dataset.unit,
      grid = this.grids.find((one) => (one.target ?? one.canvas).contains(target));
    const found = { parameter: null, unit: unit === undefined ? null : +unit, x, y };
    if (grid) {
      const { left, top, width, height } = (grid.target ?? grid.canvas).getBoundingClientRect();
      const cellAt = (share, count) => clamp(Math.floor(share * count), 0, count - 1);
      const row = cellAt((y - top) / height, Math.ceil(grid.parameters.length / grid.across));
      found.parameter =
        grid.parameters[row * grid.across + cellAt((x - left) / width, grid.across)] ?? null;
    } else if (found.unit === null) {
      const { left, top } = this.box.getBoundingClientRect();
      let nearest = 9;
      for (const { parameter, curve } of this.links) {
        const distance = parameter === null ? Infinity : distanceTo(curve, x - left, y - top);
        if (distance < nearest) [nearest, found.parameter] = [distance, parameter];
      }
    }
    return found.parameter === null && found.unit === null ? null : found;
  }

  // For the keyboard: a list for each unit, of the unit and then its links; and the loose parameters.
  stops() {
    const { left, top } = this.box.getBoundingClientRect(),
      below = byId("loose").getBoundingClientRect();
    const ofUnits = this.tiles.flatMap((_, unit) => {
      const { x, y, size } = this.boxes[unit],
        centre = [x + size / 2, y + size / 2];
      const stopAt = (parameter) => {
        const link =
          parameter !== null &&
          this.links.find((one) => one.parameter === parameter && one.target === unit);
        const [right, down] = link ? pointOn(link.curve, 0.6) : centre;
        return { parameter, unit: link ? null : unit, x: left + right, y: top + down };
      };
      return [[null, ...this.setup.units[unit].links.map(([, k]) => k)].map(stopAt)];
    });
    const others = this.loose.map((parameter) => ({
      parameter,
      unit: null,
      x: below.left + 40,
      y: below.top,
    }));
    return others.length ? [...ofUnits, others] : ofUnits;
  }
}
