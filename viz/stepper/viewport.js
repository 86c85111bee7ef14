"use strict";

// Pans and zooms the drawing inside its stage, by moving the SVG's viewBox.
function viewport(stage) {
  const svg = stage.querySelector("svg");
  const { width, height } = svg.viewBox.baseVal;
  const [LARGEST_FIT, SMALLEST_READABLE, TALLEST] = [1.45, 0.84, 500];
  const view = { x: width / 2, y: height / 2, scale: 1 }; // its centre, and pixels to the point
  let dragged = false;
  let fittedTo; // the width of the stage

  const clamp = (x, low, high) => Math.max(low, Math.min(high, x));
  const fitting = () =>
    Math.min(stage.clientWidth / width, stage.clientHeight / height, LARGEST_FIT) || 1;

  function update() {
    const [wide, high] = [stage.clientWidth / view.scale, stage.clientHeight / view.scale];
    view.x = wide >= width ? width / 2 : clamp(view.x, wide / 2, width - wide / 2);
    view.y = high >= height ? height / 2 : clamp(view.y, high / 2, height - high / 2);
    svg.setAttribute("viewBox", `${view.x - wide / 2} ${view.y - high / 2} ${wide} ${high}`);
    stage.classList.toggle("movable", view.scale > fitting() * 1.001);
  }

  // How far a place on the screen is from the middle of the stage.
  function offset(x, y) {
    const frame = stage.getBoundingClientRect();
    return [x - frame.left - frame.width / 2, y - frame.top - frame.height / 2];
  }

  function pan(dx, dy) {
    view.x += dx / view.scale;
    view.y += dy / view.scale;
    update();
  }

  function zoom(factor, [dx, dy] = [0, 0]) {
    const scale = clamp(view.scale * factor, fitting(), 4);
    const drift = scale / view.scale - 1; // undone, to keep the place under the pointer still
    view.scale = scale;
    pan(dx * drift, dy * drift);
  }

  // Moves only if the element is out of sight.
  function bringIntoView(element) {
    const box = element.getBoundingClientRect();
    const [dx, dy] = offset(box.left + box.width / 2, box.top + box.height / 2);
    const hiddenAcross = 2 * Math.abs(dx) + box.width > stage.clientWidth;
    const hiddenDown = 2 * Math.abs(dy) + box.height > stage.clientHeight;
    pan(hiddenAcross ? dx : 0, hiddenDown ? dy : 0);
  }

  function reset() {
    // A graph that would be too small to read as a whole starts at full size, and the view follows.
    const whole = Math.min(stage.clientWidth / width, TALLEST / height, LARGEST_FIT);
    fittedTo = stage.clientWidth;
    view.scale = whole < SMALLEST_READABLE ? 1 : whole;
    stage.style.height = `${Math.min(height * view.scale, TALLEST)}px`;
    update();
  }

  // A plain wheel still scrolls the notebook. A pinch arrives as a wheel with Ctrl.
  stage.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -25, 25) / 100), offset(event.clientX, event.clientY));
  }, { passive: false });
  let start, last;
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
  // In the next frame, because an observer may not resize what it watches.
  new ResizeObserver(() => stage.clientWidth !== fittedTo && requestAnimationFrame(reset)).observe(stage);
  reset();
  return { zoom, bringIntoView, fit: () => zoom(1e-9) };
}
