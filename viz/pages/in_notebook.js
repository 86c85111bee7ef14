// Swaps this output's still picture for `page`, which sandbox.py sets along with `key`. The page
// runs in a sandbox, so it shares no names or styles with the notebook or with another output.
const output = document.currentScript?.parentElement ?? document;
output.querySelectorAll(`.chalkgrad-page[data-key="${key}"]`).forEach(async (holder) => {
  const NOTEBOOK_BARS = 130; // pixels of the window that menus and toolbars take
  const packed = Uint8Array.from(atob(page), (letter) => letter.charCodeAt(0));
  delete holder.dataset.key;
  const frame = document.createElement("iframe");
  const outermost = window.frameElement ? parent : window; // marimo puts an output in a frame
  frame.name = "chalkgrad";
  frame.title = holder.dataset.title;
  frame.setAttribute("sandbox", "allow-scripts");
  frame.style.cssText = "display:block;width:100%;max-width:1400px;height:480px;border:0;margin:0";

  function tellPage() {
    // Every notebook program names its themes differently, but in all of them dark has light text.
    const [red, green, blue] = getComputedStyle(window.frameElement ?? holder).color.match(/[\d.]+/g) ?? [];
    const scale = frame.getBoundingClientRect().width / frame.offsetWidth || 1; // slides are scaled
    const room = Math.max(480, (outermost.innerHeight - NOTEBOOK_BARS) / scale);
    frame.contentWindow?.postMessage({ dark: +red + +green + +blue > 384, room }, "*");
  }
  const watcher = new MutationObserver(tellPage);
  for (const element of [outermost.document.documentElement, outermost.document.body]) {
    watcher.observe(element, { attributes: true });
  }
  frame.addEventListener("load", tellPage);
  outermost.addEventListener("resize", tellPage);
  new IntersectionObserver(tellPage).observe(frame);

  addEventListener("message", ({ source, data }) => {
    if (!source || source !== frame.contentWindow) return;
    if (data.height) {
      frame.style.height = `${Number(data.height)}px`;
      window.frameElement?.style.setProperty("height", `${document.documentElement.offsetHeight}px`);
    }
    if (data.press && document.activeElement === frame) {
      const target = window.frameElement?.parentElement ?? holder;
      target.tabIndex = -1;
      target.focus({ preventScroll: true }); // a notebook's shortcuts go by what has the focus
      target.dispatchEvent(new KeyboardEvent("keydown", { ...data.press, bubbles: true, cancelable: true }));
      if (data.saves) frame.focus({ preventScroll: true });
    }
  });
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  frame.srcdoc = await new Response(unpacked).text();
  holder.replaceChildren(frame);
});
