// Where the units go, in a box of this size. A layer too tall for one file is set out as a block.
// A box is { x, y, size }, from its top left corner.
const MOST_BARS = 16; // a unit with more inputs shows its weights as a picture
const MOST_LINKS = 300; // between two layers. More would be a blur, so they are shown as a matrix

function layOutNetwork(setup, width, height) {
  const diagrams = !setup.axes,
    columns = [];
  setup.units.forEach((unit, u) => (columns[unit.column] ??= { units: [] }).units.push(u));
  const widest = Math.min(diagrams ? 64 : 50, (0.46 * width) / columns.length);

  columns.forEach((column, c) => {
    const count = column.units.length,
      small = c === 0 || !diagrams;
    column.isPicture = c === 0 && diagrams && count > MOST_BARS;
    const pitchWith = (across, room) =>
      Math.min(height / Math.ceil(count / across), room / across, Math.max(widest * 1.5, 72));
    column.across = 1;
    column.pitch = pitchWith(1, Infinity);
    if (column.isPicture) {
      column.size = column.width = Math.min(88, widest * 1.3);
    } else if (height / count >= (small ? 13 : 26)) {
      column.size = column.width = Math.min(
        widest,
        column.pitch * 0.82,
        small && diagrams ? 26 : Infinity,
      );
    } else {
      const room = ((diagrams ? (width > 500 ? 1.15 : 0.95) : 0.6) * width) / columns.length;
      for (let across = 2; across <= count; across++) {
        if (pitchWith(across, room) > column.pitch)
          Object.assign(column, { across, pitch: pitchWith(across, room) });
      }
      column.pitch = Math.min(column.pitch, widest * 1.12);
      column.size = column.pitch * 0.88;
      column.width = column.pitch * (column.across - 1) + column.size;
    }
  });

  const letters = Math.max(
    ...columns[0].units.map((u) => setup.units[u].name.replace(/<.*?>/g, "").length),
  );
  const margin = columns[0].isPicture ? 2 : Math.min(12 + 7 * letters, width / 5); // for the inputs' names
  const spare = width - margin - 4 - columns.reduce((sum, column) => sum + column.width, 0);
  const gap = spare / Math.max(1, columns.length - 1),
    boxes = [];
  let x = margin;
  for (const column of columns) {
    const { units, across, pitch, size, isPicture } = column;
    column.height = isPicture ? size : pitch * (Math.ceil(units.length / across) - 1) + size;
    Object.assign(column, { x, y: (height - column.height) / 2 });
    units.forEach((u, k) => {
      const [right, down] = isPicture ? [0, 0] : [k % across, Math.floor(k / across)];
      boxes[u] = {
        x: Math.round(x + right * pitch),
        y: Math.round(column.y + down * pitch),
        size: Math.round(size),
      };
    });
    x += column.width + gap;
  }
  columns.forEach((column, c) => {
    const isFile = ({ across, isPicture }) => across === 1 && !isPicture;
    const links = column.units.reduce((sum, u) => sum + setup.units[u].links.length, 0);
    column.hasLinks = c > 0 && links <= MOST_LINKS && isFile(column) && isFile(columns[c - 1]);
  });
  return { columns, boxes, gap };
}

// A link's curve, as the four points of a Bézier. Links fan out a little along a unit's side.
function curveBetween(from, to, leaving, arriving) {
  const start = [from.x + from.size, from.y + from.size * (0.5 + 0.5 * leaving)];
  const end = [to.x, to.y + to.size * (0.5 + 0.5 * arriving)],
    middle = (start[0] + end[0]) / 2;
  return [start, [middle, start[1]], [middle, end[1]], end];
}

function pointOn([a, b, c, d], t) {
  const s = 1 - t;
  return [0, 1].map((k) => s * s * s * a[k] + 3 * s * t * (s * b[k] + t * c[k]) + t * t * t * d[k]);
}

function distanceTo(curve, x, y) {
  if (x < curve[0][0] || x > curve[3][0]) return Infinity;
  let nearest = Infinity;
  for (let k = 0; k <= 60; k++) {
    const [px, py] = pointOn(curve, k / 60);
    nearest = Math.min(nearest, Math.hypot(px - x, py - y));
  }
  return nearest;
}
