// What every view draws with: numbers as text, the theme's colours, and canvases.
const byId = (id) => document.getElementById(id);
const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

// In significant digits, so that a tiny gradient never looks like 0.
function shown(x, digits = 3) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? "NaN" : x > 0 ? "inf" : "−inf";
  const size = Math.abs(x),
    plain = size === 0 || (size >= 1e-3 && size < 1e5);
  const text = plain
    ? String(+x.toPrecision(digits))
    : x.toExponential(digits < 3 ? digits - 1 : digits - 2);
  return text.replace(/\.?0*e\+?/, "e").replaceAll("-", "−");
}

function largest(numbers) {
  let most = 0;
  for (const x of numbers) if (Math.abs(x) > most && Number.isFinite(x)) most = Math.abs(x);
  return most;
}

// Round numbers from low to high, about `count` of them.
function ticks(low, high, count) {
  const rough = (high - low) / count,
    power = 10 ** Math.floor(Math.log10(rough));
  const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.8);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, k) => (first + k) * gap);
}

function add(parent, tag, className = "", html = "") {
  return parent.appendChild(
    Object.assign(document.createElement(tag), { className, innerHTML: html }),
  );
}

// Most frames change little of the text, and writing it again would cost a new layout.
function write(element, html) {
  if (element.written !== html) element.innerHTML = element.written = html;
}

function position(element, left, top, width, height = width) {
  element.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
}

// Colours are [red, green, blue].
const colours = {};
const css = (colour, alpha = 1) => `rgba(${colour.map(Math.round)},${alpha})`;
const mix = (from, to, share) => from.map((part, k) => part + (to[k] - part) * share);
const signColour = (x) => (x < 0 ? colours.negative : colours.positive);
const shade = (x) => mix(colours.card, signColour(x), Math.min(1, Math.abs(x)) || 0);

function readColours(series) {
  const style = getComputedStyle(document.documentElement);
  const parse = (hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  for (const role of [
    "paper",
    "card",
    "ink",
    "muted",
    "line",
    "faint",
    "positive",
    "negative",
    "mark",
  ]) {
    colours[role] = parse(style.getPropertyValue(`--${role}`));
  }
  const lift = colours.ink[0] > colours.paper[0] ? 0.22 : 0; // or they would sink into a dark page
  colours.series = series.map((hex) => mix(parse(hex), colours.ink, lift));
}

const seriesColour = (k) => colours.series[k % colours.series.length];

// Gives the canvas a pixel for each of the screen's, and a pen that counts in the page's pixels.
function penFor(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const sharpness = Math.min(2, devicePixelRatio);
  canvas.width = Math.max(1, Math.round(width * sharpness));
  canvas.height = Math.max(1, Math.round(height * sharpness));
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);
  const font = `10px ${getComputedStyle(document.body).fontFamily}`;
  return Object.assign(pen, { width, height, font, lineJoin: "round", textBaseline: "middle" });
}

function wipe(pen) {
  pen.clearRect(0, 0, pen.width + 1, pen.height + 1);
}

// A line through [x, y] points, with a gap wherever one is not finite.
function line(pen, points, colour, width = 1, dashes = []) {
  pen.beginPath();
  let down = false;
  for (const [x, y] of points) {
    if (Number.isFinite(y)) pen[down ? "lineTo" : "moveTo"](x, clamp(y, -1e4, 1e4));
    down = Number.isFinite(y);
  }
  Object.assign(pen, { strokeStyle: css(colour), lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}

function caption(pen, text, x, y, textAlign = "center") {
  Object.assign(pen, { textAlign, fillStyle: css(colours.muted) }).fillText(text, x, y);
}

// Fills a canvas with one pixel for each cell. The style sheet stretches it, smoothly or not.
// `tint(cell)` is how far to go from the background to `colourOf(cell)`; by default, its sign's.
function paintCells(canvas, across, down, tint, colourOf = null) {
  if (canvas.cells?.width !== across || canvas.cells.height !== down) {
    Object.assign(canvas, { width: across, height: down, cells: new ImageData(across, down) });
  }
  const { data } = canvas.cells,
    { card, negative, positive } = colours;
  for (let cell = 0; cell < across * down; cell++) {
    const signed = tint(cell) || 0,
      share = Math.min(1, Math.abs(signed));
    const colour = colourOf ? colourOf(cell) : signed < 0 ? negative : positive;
    for (let k = 0; k < 3; k++) data[4 * cell + k] = card[k] + (colour[k] - card[k]) * share;
    data[4 * cell + 3] = 255;
  }
  canvas.getContext("2d").putImageData(canvas.cells, 0, 0);
}
