"use strict";
// The page's side of things: its data, its theme, and its talk with a notebook around it.

const pageData = (async () => {
  let data = JSON.parse(document.getElementById("data").textContent);
  if (typeof data === "string") {
    const packed = new Blob([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))]);
    data = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
  }
  // Out of sight, as on a later slide, a page has no sizes to measure, and in Firefox no colours.
  while (!document.documentElement.offsetWidth) await new Promise((shown) => setTimeout(shown, 50));
  return data;
})();

{
  const root = document.documentElement;
  const setTheme = (dark) => {
    root.dataset.theme = root.dataset.chosenTheme || (dark ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  };
  const setRoom = (height) => {
    root.style.setProperty("--room", `${height}px`);
    root.classList.toggle("short", height < 480); // a media query would measure the page's own frame
  };
  // On its own the page follows the system's theme. In a notebook it is told the notebook's.
  const system = matchMedia("(prefers-color-scheme: dark)");
  const alone = name !== "chalkgrad";
  document.body.classList.toggle("alone", alone);
  setTheme(alone && system.matches);
  if (alone) {
    system.onchange = () => setTheme(system.matches);
    setRoom(innerHeight);
    addEventListener("resize", () => setRoom(innerHeight));
  } else {
    addEventListener("message", ({ source, data }) => {
      if (source !== parent) return;
      setRoom(Number(data.room));
      setTheme(data.dark);
    });
    new ResizeObserver(() => {
      parent.postMessage({ height: Math.ceil(document.body.getBoundingClientRect().height) }, "*");
    }).observe(document.body);

    // A frame keeps every key to itself, so those that save, run a cell or turn a slide are sent on.
    addEventListener("keydown", (event) => {
      const { key, code, keyCode, ctrlKey, metaKey, shiftKey, altKey } = event;
      const saves = key.toLowerCase() === "s" && (ctrlKey || metaKey);
      const runs = key === "Enter" && (ctrlKey || metaKey || shiftKey || altKey);
      if (event.defaultPrevented) return;
      if (saves || runs) event.preventDefault();
      else if (!["PageUp", "PageDown", "Escape"].includes(key)) return;
      parent.postMessage({ press: { key, code, keyCode, ctrlKey, metaKey, shiftKey, altKey }, saves }, "*");
    });
  }
}
