const config = { ...{{ config|tojson }}, legend: { disable: true }, background: null };
// With `ast`, Vega interprets its expressions: the page's policy forbids eval.
const options = { config, renderer: "svg", actions: false, ast: true };
const A4 = { wide: 672, half: 312 };

for (const box of document.querySelectorAll(".chart")) {
  const spec = { ...JSON.parse(box.textContent), width: box.clientWidth };
  spec.autosize = { type: "fit-x", contains: "padding" };
  vegaEmbed(box.appendChild(document.createElement("div")), spec, options).then(({ view }) => {
    // Drawn afresh at each width, because scaling a chart would shrink its text.
    const draw = (width) => view.width(width).resize().runAsync();
    new ResizeObserver(() => requestAnimationFrame(() => draw(box.clientWidth))).observe(box);
    addEventListener("beforeprint", () => draw(box.closest(".half") ? A4.half : A4.wide));
    addEventListener("afterprint", () => draw(box.clientWidth));
  });
}
