// Draws each .plot from the Vega-Lite spec beside it, and again when its width changes.
// Colours are CSS variables inside the SVG, so dark mode and printing need no redrawing.

const OPTIONS = {
  renderer: "svg",
  actions: false,
  // These three keep Vega from using eval and inline styles, which the Content-Security-Policy forbids.
  ast: true,
  defaultStyle: false,
  tooltip: { disableDefaultStyle: true },
};

let library;
const drawn = new Map();

function loadLibrary() {
  library ??= new Promise((onload, onerror) => {
    const src = document.querySelector("meta[name=chart-library]").content;
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
  return library;
}

async function draw(plot, state) {
  const spec = JSON.parse(plot.nextElementSibling.textContent);
  if (spec.width === "container") spec.width = state.width;
  spec.config.font = getComputedStyle(plot).fontFamily;
  // The legend starts after the y axis, which takes about 50 pixels.
  spec.config.legend.columns = Math.max(1, Math.floor((state.width - 50) / 140));
  try {
    await loadLibrary();
    state.chart?.finalize();
    state.chart = await vegaEmbed(plot, spec, OPTIONS);
    plot.dataset.drawn = "";
  } catch (error) {
    plot.textContent = "This chart could not be drawn.";
    console.error(error);
  }
}

const widths = new ResizeObserver((entries) => {
  for (const { target: plot, contentRect } of entries) {
    const state = drawn.get(plot);
    const width = Math.floor(contentRect.width);
    if (!width || width === state.width) continue;
    state.width = width;
    state.turn = state.turn.then(() => width === state.width && draw(plot, state));
  }
});

function findPlots() {
  for (const [plot, state] of drawn) {
    if (plot.isConnected) continue;
    widths.unobserve(plot);
    state.chart?.finalize();
    drawn.delete(plot);
  }
  for (const plot of document.querySelectorAll(".plot")) {
    if (drawn.has(plot)) continue;
    drawn.set(plot, { turn: Promise.resolve() });
    widths.observe(plot);
  }
}

findPlots();
document.addEventListener("htmx:load", findPlots);
