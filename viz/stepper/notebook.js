// Swaps each stepper's still picture for the page packed beside it. The page runs in a sandbox, so
// it shares no names, styles or keys with the notebook or with another stepper.
document.querySelectorAll(".chalkgrad-stepper[data-page]").forEach(async (holder) => {
  const packed = Uint8Array.from(atob(holder.dataset.page), (letter) => letter.charCodeAt(0));
  delete holder.dataset.page;
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const frame = document.createElement("iframe");
  frame.title = "Step through the gradient";
  frame.setAttribute("sandbox", "allow-scripts");
  frame.style.cssText = "display:block;width:100%;max-width:1200px;height:480px;border:0";
  frame.srcdoc = await new Response(unpacked).text();

  // Every notebook program names its themes differently, but in all of them dark has light text.
  function sendTheme() {
    const [red, green, blue] = getComputedStyle(holder).color.match(/[\d.]+/g) ?? [];
    frame.contentWindow?.postMessage({ dark: +red + +green + +blue > 384 }, "*");
  }
  const watcher = new MutationObserver(sendTheme);
  for (const element of [document.documentElement, document.body]) {
    watcher.observe(element, { attributes: true });
  }
  frame.addEventListener("load", sendTheme);
  addEventListener("message", ({ source, data }) => {
    if (source && source === frame.contentWindow) frame.style.height = `${Number(data.height)}px`;
  });
  holder.replaceChildren(frame);
});
