// Pans and zooms the drawing inside its stage.

const [LARGEST_FIT, SMALLEST_WHOLE, COMFORTABLE, MARGIN] = [1.7, 0.7, 0.9, 12];

function viewport(stage, drawing) {
  const view = { x: 0, y: 0, scale: 1 }; // its centre in the drawing, and how far it is enlarged
  let [width, height] = [1, 1];
  let chosenScale; // by the reader, who then keeps it

  const clamp = (x, low, high) => Math.max(low, Math.min(high, x));
  const room = () => [stage.clientWidth - 2 * MARGIN, stage.clientHeight - 2 * MARGIN].map((x) => Math.max(1, x));
  const fitting = (wide = width, high = height) => Math.min(room()[0] / wide, room()[1] / high, LARGEST_FIT);

  function update(glide = false) {
    const [wide, high] = room().map((x) => x / view.scale);
    view.x = wide >= width ? width / 2 : clamp(view.x, wide / 2, width - wide / 2);
    view.y = high >= height ? height / 2 : clamp(view.y, high / 2, height - high / 2);
    const [left, top] = [stage.clientWidth / 2 - view.x * view.scale, stage.clientHeight / 2 - view.y * view.scale];
    drawing.classList.toggle("gliding", glide);
    drawing.style.transform = `translate(${left}px, ${top}px) scale(${view.scale})`;
    stage.classList.toggle("movable", view.scale > fitting() * 1.001);
  }

  function pan(dx, dy) {
    view.x += dx / view.scale;
    view.y += dy / view.scale;
    update();
  }

  function zoom(factor, [dx, dy] = [0, 0]) {
    chosenScale = clamp(view.scale * factor, fitting(), 4);
    const drift = chosenScale / view.scale - 1; // undone, to keep the place under the pointer still
    view.scale = chosenScale;
    pan(dx * drift, dy * drift);
  }

  // A graph that would be too small to read as a whole is shown in part, and the view follows.
  function follow(elements, glide) {
    view.scale = Math.max(chosenScale ?? (fitting() < SMALLEST_WHOLE ? COMFORTABLE : 0), fitting());
    if (!elements.length) return update(glide);
    const extent = (start, size) => [Math.min(...elements.map((each) => each[start])), Math.max(...elements.map((each) => each[start] + each[size]))];
    const [[left, right], [top, bottom]] = [extent("offsetLeft", "offsetWidth"), extent("offsetTop", "offsetHeight")];
    if (!chosenScale) view.scale = Math.min(view.scale, fitting(right - left, bottom - top));
    const [wide, high] = room().map((x) => x / view.scale);
    if (left < view.x - wide / 2 || right > view.x + wide / 2) view.x = (left + right) / 2;
    if (top < view.y - high / 2 || bottom > view.y + high / 2) view.y = (top + bottom) / 2;
    update(glide);
  }

  function resize(size, afresh) {
    [width, height] = size;
    if (afresh) chosenScale = undefined;
  }

  // A plain wheel still scrolls the notebook. A pinch arrives as a wheel with Ctrl.
  stage.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const frame = stage.getBoundingClientRect();
    const fromMiddle = [event.clientX - frame.left - frame.width / 2, event.clientY - frame.top - frame.height / 2];
    zoom(Math.exp(-clamp(event.deltaY, -25, 25) / 100), fromMiddle);
  }, { passive: false });
  let start, last, dragged;
  stage.addEventListener("pointerdown", (event) => {
    [start, last, dragged] = [event, event, false];
  });
  stage.addEventListener("pointermove", (event) => {
    if (!event.buttons || !start) return;
    dragged ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
    if (!dragged) return;
    stage.setPointerCapture(event.pointerId); // so that the release is no click on a box
    pan(last.clientX - event.clientX, last.clientY - event.clientY);
    last = event;
  });
  return { zoom, follow, resize, room, fitting, fit: () => zoom(1e-9) };
}
