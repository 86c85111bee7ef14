// Swaps this output's still picture for `page`, which sandbox.py sets along with `key`. The page
// runs in a sandbox, so it shares no names or styles with the notebook or with another output.
//
// One rule sizes it everywhere. It is as wide as its output, and as tall as it asks to be. It is
// told its `room`, the height that the reader can see at once, and fits itself into that. A frame is
// resized only if it holds this output and nothing else, as marimo's does. VS Code's holds them all.
const output = document.currentScript?.parentElement ?? document;
output.querySelectorAll(`.chalkgrad-page[data-key="${key}"]`).forEach(async (holder) => {
  const BARS = 150; // pixels of a window that menus and toolbars take
  const LEAST_ROOM = 400; // for less, scrolling is better than shrinking
  const MARIMO_ROOM = 560; // it scrolls an output that is taller
  const packed = Uint8Array.from(atob(page), (letter) => letter.charCodeAt(0));
  delete holder.dataset.key;
  const frame = document.createElement("iframe");
  const isAllThereIs = [...document.body.children].every((child) => child === holder || child.matches("script"));
  const wrapper = isAllThereIs ? window.frameElement : null;
  const inHost = wrapper ?? holder;
  const host = inHost.ownerDocument;
  const deck = holder.closest(".reveal .slides");
  const slide = deck && holder.closest("section");
  frame.name = "chalkgrad";
  frame.title = holder.dataset.title;
  frame.setAttribute("sandbox", "allow-scripts");
  frame.style.cssText = "display:block;width:100%;max-width:1400px;max-height:none;height:400px;border:0;margin:0";

  // A frame's own height is no guide, as it grows with what it holds.
  function windowHeight() {
    try {
      return top.innerHeight;
    } catch {
      return outerHeight; // the top window is of another origin
    }
  }
  function room() {
    if (slide) return Math.max(LEAST_ROOM, deck.offsetHeight - (slide.scrollHeight - frame.offsetHeight));
    const height = Math.max(Math.min(LEAST_ROOM, windowHeight()), windowHeight() - BARS);
    return wrapper ? Math.min(height, MARIMO_ROOM) : height;
  }
  function tellPage() {
    // Every notebook program names its themes differently, but in all of them dark has light text.
    const [red, green, blue] = getComputedStyle(inHost).color.match(/[\d.]+/g) ?? [];
    frame.contentWindow?.postMessage({ dark: +red + +green + +blue > 384, room: room() }, "*");
  }
  const watcher = new MutationObserver(tellPage);
  for (const element of [host.documentElement, host.body]) watcher.observe(element, { attributes: true });
  frame.addEventListener("load", tellPage);
  host.defaultView.addEventListener("resize", tellPage);
  const sizes = new ResizeObserver(tellPage);
  for (const element of [frame, slide, deck]) if (element) sizes.observe(element);

  addEventListener("message", ({ source, data }) => {
    if (!source || source !== frame.contentWindow) return;
    if (data.height) {
      frame.style.height = `${Number(data.height)}px`;
      wrapper?.style.setProperty("height", `${document.documentElement.offsetHeight}px`);
      if (deck) dispatchEvent(new Event("resize")); // on which a deck centres its slide again
    }
    if (data.press && document.activeElement === frame) {
      holder.tabIndex = -1;
      holder.focus({ preventScroll: true }); // a notebook's shortcuts go by what has the focus
      inHost.dispatchEvent(new KeyboardEvent("keydown", { ...data.press, bubbles: true, cancelable: true }));
      if (data.saves) frame.focus({ preventScroll: true });
    }
  });
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  frame.srcdoc = await new Response(unpacked).text();
  holder.replaceChildren(frame);
});
