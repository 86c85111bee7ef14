// The loss curve, and a bar for the size of each layer's gradient.
class LossChart {
  points = []; // [step, training loss, held-out loss]

  layOut() {
    this.pen = penFor(byId("losses"));
  }

  note(step, { training, heldOut }) {
    if (this.points.at(-1)?.[0] === step) this.points.pop();
    // The newest point is always shown, but kept only if it is far enough from the one before.
    const [before, last] = this.points.slice(-2);
    if (last && last[0] - before[0] < step / 400) this.points.pop();
    this.points.push([step, training.loss, heldOut?.loss]);
    if (this.points.length > 800) this.points = this.points.filter((_, k) => k % 2 === 0);
  }

  draw() {
    const { pen, points } = this,
      losses = points.flatMap(([, ...both]) => both).filter(Number.isFinite);
    wipe(pen);
    if (!losses.length) return;
    // A loss that has fallen a long way is shown in powers of ten, so that it can be seen to go on.
    const least = Math.min(...losses),
      most = Math.max(...losses),
      inPowers = least > 0 && most > 30 * least;
    const scale = inPowers ? Math.log10 : (loss) => loss;
    const low = inPowers ? Math.floor(scale(least)) : Math.min(0, least),
      high = Math.max(scale(most), low + 1e-12);
    const LEFT = 38,
      lastStep = Math.max(10, points.at(-1)[0]);
    const y = (height) => 6 + ((pen.height - 12) * (high - height)) / (high - low);
    for (const tick of ticks(low, high, Math.min(3, inPowers ? high - low : 3))) {
      if (inPowers && !Number.isInteger(tick)) continue;
      line(
        pen,
        [
          [LEFT, y(tick)],
          [pen.width, y(tick)],
        ],
        colours.faint,
      );
      caption(pen, shown(inPowers ? 10 ** tick : tick), LEFT - 5, y(tick), "right");
    }
    for (const [which, colour, dashes] of [
      [2, colours.mark, [4, 3]],
      [1, colours.ink, []],
    ]) {
      const curve = points.map((point) => [
        LEFT + ((pen.width - LEFT - 4) * point[0]) / lastStep,
        y(scale(point[which])),
      ]);
      line(pen, curve, colour, 1.7, dashes);
      pen.beginPath();
      pen.arc(...curve.at(-1), 2.5, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: css(colour) }).fill();
    }
  }
}

// The bars measure δ, example by example. The weights' gradients would hide what they are for: once
// a deep net has stalled, the examples cancel, and those are equally tiny in every layer.
class GradientBars {
  layOut({ columns, gap }, units) {
    const holder = byId("bars");
    holder.replaceChildren();
    this.layers = columns.flatMap((column) => {
      const neurons = column.units.filter((u) => units[u].z !== null),
        room = gap + column.width;
      if (!neurons.length) return [];
      const bar = add(holder, "div", `bar ${room < 50 ? "narrow" : ""}`);
      bar.style.cssText = `left:${column.x + column.width / 2}px;width:${Math.min(column.width, 50)}px`;
      return [{ neurons, room, bar, label: add(bar, "span") }];
    });
  }

  // Gives each layer's size, from the mean square of each unit's δ.
  draw(squares) {
    const sizes = this.layers.map(({ neurons }) =>
      Math.sqrt(neurons.reduce((sum, u) => sum + squares[u], 0) / neurons.length),
    );
    // The scale moves two powers of ten at a time, so that it seldom moves.
    const powers = sizes.map(Math.log10).filter(Number.isFinite);
    const low = 2 * Math.floor(Math.min(-4, ...powers.map((power) => power - 0.3)) / 2);
    const high = Math.ceil(Math.max(0, ...powers));
    this.layers.forEach(({ bar, label, room }, k) => {
      bar.style.height = `${100 * (clamp((Math.log10(sizes[k]) - low) / (high - low), 0, 1) || 0)}%`;
      write(label, room < 34 && k % (sizes.length - 1) ? "" : shown(sizes[k], room < 50 ? 1 : 2));
    });
    return sizes;
  }
}
