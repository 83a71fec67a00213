const config = { ...{{ config|tojson }}, legend: { disable: true }, background: null };
// With `ast`, Vega interprets its expressions: the page's policy forbids eval.
const options = { config, renderer: "svg", actions: false, ast: true };
for (const box of document.querySelectorAll(".chart")) {
  const spec = { ...JSON.parse(box.textContent), width: box.clientWidth };
  spec.autosize = { type: "fit-x", contains: "padding" };
  vegaEmbed(box.appendChild(document.createElement("div")), spec, options).then(({ view }) => {
    new ResizeObserver(() => view.width(box.clientWidth).runAsync()).observe(box);
  });
}
