// What is drawn inside a unit's tile, and between layers that have too many links to draw.

// A response that hardly varies must look flat, so a small one is not stretched to fill the scale.
function paintResponse(canvas, map, side, strongest) {
  let sum = 0;
  for (let cell = 0; cell < map.length; cell++) sum += Math.abs(map[cell]) || 0;
  const top = Math.max(1, Math.min(largest(map), (1.7 * sum) / map.length));
  paintCells(canvas, side, side, (cell) => strongest * clamp(map[cell] / top, -1, 1));
}

// What the unit answers across the plane, or along the line.
function drawResponse({ canvas, pen }, map, side, setup) {
  if (setup.axes === 2) return paintResponse(canvas, map, side, 0.8);
  const top = Math.max(1, largest(map)),
    dips = map.some((a) => a < 0);
  const { width, height } = pen,
    zero = height * (dips ? 0.5 : 0.84),
    reach = zero - height * 0.16;
  const points = [];
  for (let k = 0; k < side; k += 3)
    points.push([(k * width) / (side - 1), zero - (reach * map[k]) / top]);
  wipe(pen);
  for (const [x, y] of points) {
    pen.fillStyle = css(signColour(zero - y), 0.3);
    pen.fillRect(x, y, (3 * width) / (side - 1), zero - y);
  }
  line(pen, points, colours.ink, 1.3);
}

// A unit's weights, from left to right. Each height is from -1 to 1.
function drawBars(pen, heights) {
  const pitch = (pen.width - 6) / heights.length,
    middle = pen.height / 2;
  wipe(pen);
  line(
    pen,
    [
      [0, middle],
      [pen.width, middle],
    ],
    colours.faint,
  );
  heights.forEach((height, k) => {
    pen.fillStyle = css(signColour(height));
    pen.fillRect(3 + (k + 0.12) * pitch, middle, 0.76 * pitch, -height * (middle - 4));
  });
}

function drawRibbon(pen, from, to) {
  const [left, right] = [from.x + from.width + 4, to.x - 4],
    middle = (left + right) / 2;
  const [leftFoot, rightFoot] = [from.y + from.height, to.y + to.height];
  pen.beginPath();
  pen.moveTo(left, from.y);
  pen.bezierCurveTo(middle, from.y, middle, to.y, right, to.y);
  pen.lineTo(right, rightFoot);
  pen.bezierCurveTo(middle, rightFoot, middle, leftFoot, left, leftFoot);
  pen.fillStyle = css(colours.faint, 0.45);
  pen.fill();
}

// One example's z, a and δ. Where digits would not fit they are colours, scaled by `tops`.
function exampleLabels(numbers, fit, tops) {
  const label = ([name, x]) =>
    fit === "stripes"
      ? `<span style="background:${css(shade(Math.sign(x) * Math.sqrt(Math.abs(x) / tops[name])))}"></span>`
      : `<span><i>${name}</i> ${shown(x, 2)}</span>`;
  return Object.entries(numbers).map(label).join("");
}
