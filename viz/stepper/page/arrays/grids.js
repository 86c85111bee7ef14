// An array as a grid: its numbers if they fit, and otherwise a heat map.
//
// A grid has a `shape` and flat `numbers`. A vector is a column, and the rows of a stack of
// matrices are laid one under another.

const [MOST_GRID_ROWS, MOST_GRID_COLUMNS] = [8, 6];

const shapeText = (shape) => shape.join(" × ");
const shapeNote = (shape) => (shape.length ? `<small>(${shapeText(shape)})</small>` : "");
const columnsOf = ({ shape }) => (shape.length > 1 ? shape.at(-1) : 1);
const rowsOf = (grid) => grid.numbers.length / columnsOf(grid);
const showsNumbers = (grid) => rowsOf(grid) <= MOST_GRID_ROWS && columnsOf(grid) <= MOST_GRID_COLUMNS;

function subscriptsOf(index, shape) {
  return shape.map((size, axis) => Math.floor(index / productOf(shape.slice(axis + 1))) % size);
}

const subscriptText = (index, shape) => (shape.length ? `[${subscriptsOf(index, shape).join(", ")}]` : "");

// `isShown` says which entries are known. `width` is the characters to leave for each.
function gridHtml(grid, { digits = data.digits, coloured = false, isShown = () => true, width = 1 } = {}) {
  const [rows, columns] = [rowsOf(grid), columnsOf(grid)];
  const cell = (x, index) => (isShown(index) ? `<span class="cell ${coloured ? signRole(x) : ""}">${numberText(x, digits)}</span>` : '<span class="cell muted">?</span>');
  const side = (count) => `${Math.max(1.2, Math.min(6, count / 2, (9 * count) / Math.max(rows, columns)))}em`;
  const picture = () => `<img alt="a heat map" ${isShown(0) ? `src="${heatMap(grid)}"` : 'class="unknown"'} style="width:${side(columns)};height:${side(rows)}">`;
  const inside = showsNumbers(grid) ? Array.from(grid.numbers, cell).join("") : picture();
  const marks = `<svg viewBox="0 0 ${columns} ${rows}" preserveAspectRatio="none" aria-hidden="true"><path/></svg>`;
  const style = showsNumbers(grid) ? `grid-template-columns:repeat(${columns},1fr);--width:${width}ch` : "";
  const range = showsNumbers(grid) ? "" : `<small class="range">${isShown(0) ? rangeText(grid) : "?"}</small>`;
  return `<span class="matrix"><span class="grid${grid.shape.length ? " bracketed" : ""}" style="${style}">${inside}${marks}</span>${range}</span>`;
}

const rangeText = (grid) => (grid.range ??= spreadText(grid.numbers));

// One pixel for each entry, in the colour of its sign, and as strong as it is large.
function heatMap(grid) {
  if (grid.picture) return grid.picture;
  const canvas = Object.assign(document.createElement("canvas"), { width: columnsOf(grid), height: rowsOf(grid) });
  const pen = canvas.getContext("2d");
  const colour = (role) => getComputedStyle(document.documentElement).getPropertyValue(`--${role}`).match(/\w\w/g).map((hex) => parseInt(hex, 16));
  const [positive, negative, ink] = ["positive", "negative", "ink"].map(colour);
  const largest = grid.numbers.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);
  const pixels = pen.createImageData(canvas.width, canvas.height);
  grid.numbers.forEach((x, index) => {
    pixels.data.set(Number.isFinite(x) ? [...(x > 0 ? positive : negative), 255 * Math.abs(x / largest)] : [...ink, 255], 4 * index);
  });
  pen.putImageData(pixels, 0, 0);
  return (grid.picture = canvas.toDataURL());
}

function markEntries(element, grid, indices) {
  const columns = columnsOf(grid);
  const squares = [...new Set(indices)].map((index) => `M${index % columns} ${Math.floor(index / columns)}h1v1h-1z`);
  element.querySelector("path").setAttribute("d", squares.join(""));
}

function entryUnder(event, element, grid) {
  const { left, top, width, height } = element.querySelector("svg").getBoundingClientRect();
  const place = (fraction, count) => Math.max(0, Math.min(count - 1, Math.floor(fraction * count)));
  return place((event.clientY - top) / height, rowsOf(grid)) * columnsOf(grid) + place((event.clientX - left) / width, columnsOf(grid));
}
