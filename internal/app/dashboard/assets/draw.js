// The pictures, as SVG.

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// drawFlow draws lookups as a stream from the left. Each tier takes its share
// off the bottom of the stream, down into the middle of its column.
export function drawFlow(svg, tiers) {
  const { width, height } = svg.viewBox.baseVal;
  const column = width / tiers.length;
  const thickness = ({ share }) => (share > 0 ? Math.max(1.5, share * 84) : 0);
  let bottom = tiers.reduce((sum, tier) => sum + thickness(tier), 2);

  const bands = tiers.map((tier, i) => {
    const middle = (i + 0.5) * column;
    const thick = thickness(tier);
    if (thick === 0) return shape("line", { x1: middle, x2: middle, y1: height - 22, y2: height });
    const inner = Math.min(24, middle - thick / 2);
    const outer = inner + thick;
    const turn = middle - thick / 2 - inner;
    const [low, high] = [bottom, bottom - thick];
    bottom = high;
    const d = `M0 ${high} H${turn} a${outer} ${outer} 0 0 1 ${outer} ${outer} V${height}
      h${-thick} V${low + inner} a${inner} ${inner} 0 0 0 ${-inner} ${-inner} H0 Z`;
    return shape("path", { class: tier.name, d });
  });
  svg.replaceChildren(...bands);
}

// roundUp returns a top for an axis that halves into a round number.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value * 0.999);
}

// drawChart draws each series, a list of [seconds ago, value], over the last span seconds.
export function drawChart(svg, { series, span, least, label }) {
  const { width, height } = svg.getBoundingClientRect(); // in pixels, so that labels keep their size on a phone
  const [left, right, top, bottom] = [52, width - 4, 8, height - 22];
  const most = roundUp(Math.max(least, ...series.flatMap(({ points }) => points.map(([, value]) => value))));
  const x = (ago) => right - (Math.min(ago, span) / span) * (right - left);
  const y = (value) => bottom - (value / most) * (bottom - top);

  const parts = [0, most / 2, most].flatMap((value) => [
    shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, label(value)),
  ]);
  for (const [ago, anchor] of [[span, "start"], [span / 2, "middle"], [0, "end"]]) {
    parts.push(shape("text", { x: x(ago), y: height - 4, "text-anchor": anchor }, ago ? `${ago} s ago` : "now"));
  }
  for (const { name, points, filled } of series.filter(({ points }) => points.length > 0)) {
    const line = points.map(([ago, value]) => `${x(ago)},${y(value)}`).join(" ");
    const floor = `${x(points.at(-1)[0])},${bottom} ${x(points[0][0])},${bottom}`;
    if (filled) parts.push(shape("polygon", { class: name, points: `${line} ${floor}` }));
    parts.push(shape("polyline", { class: name, points: line }));
  }
  svg.replaceChildren(...parts);
}
