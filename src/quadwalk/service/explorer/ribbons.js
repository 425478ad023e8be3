// The graph's edges. Its nodes are HTML, laid out by CSS; ribbons join them wherever they land.

import { $ } from "./dom.js";

const HAIR = 1.5; // pixels: the thinnest ribbon
const MARGIN = 14; // pixels between a node's corner and the ribbons that hug it

let drawn = [];

// One side of a ribbon. Each end is a point, and says whether the path runs downward there.
function curve(a, b) {
  const pull = a.isDownward === b.isDownward ? 0.5 : 0.9;
  const dx = pull * (b.x - a.x), dy = pull * (b.y - a.y);
  const handle = (p, sign) => (p.isDownward ? [p.x, p.y + sign * dy] : [p.x + sign * dx, p.y]);
  return `${a.x},${a.y} C${handle(a, 1)} ${handle(b, -1)} ${b.x},${b.y}`;
}

// Each bundle is a list of edges { from, to, weight, colour }; a weight of 1 fills `--room`.
export function drawEdges(bundles) {
  drawn = bundles;
  const frame = $("#graph").getBoundingClientRect(), style = getComputedStyle($("#graph"));
  const isNarrow = style.getPropertyValue("--flow") === "down";
  const widthOf = (edge) => Math.max(HAIR, style.getPropertyValue("--room") * edge.weight);
  const breadth = (edges) => edges.reduce((sum, edge) => sum + widthOf(edge), 0);

  // The two corners of a ribbon's end. Ribbons that share a node lie side by side there.
  function corners(edges, edge, side) {
    const node = edge[side], isStart = side === "from", box = node.getBoundingClientRect();
    const isDownward = isNarrow && !node.matches(".step");
    const turns = isDownward && edge[isStart ? "to" : "from"].matches(".step");
    const fellows = edges.filter((other) => other[side] === node);
    const first = breadth(fellows.slice(0, fellows.indexOf(edge))) - breadth(fellows) / 2;
    const shift = turns && !isStart ? (box.width - breadth(fellows)) / 2 - MARGIN : 0;
    return [first, first + widthOf(edge)].map((offset) => {
      const [x, y] = isDownward
        ? [box.width / 2 + shift + (turns ? -offset : offset), isStart * box.height]
        : [isStart * box.width, box.height / 2 + offset];
      return { x: box.x - frame.x + x, y: box.y - frame.y + y, isDownward };
    });
  }

  const ribbons = bundles.flatMap((all) => {
    const edges = all.filter(({ from, to }) => from.offsetParent && to.offsetParent);
    return edges.map((edge) => {
      const [start, end] = ["from", "to"].map((side) => corners(edges, edge, side));
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      path.setAttribute("d", `M${curve(start[0], end[0])} L${curve(end[1], start[1])} Z`);
      path.style.setProperty("--colour", edge.colour);
      path.dataset.width = widthOf(edge);
      path.classList.toggle("against", Boolean(edge.isAgainst));
      return path;
    });
  });
  $("#edges").replaceChildren(...ribbons);
}

new ResizeObserver(() => drawEdges(drawn)).observe($("#graph"));
matchMedia("print").onchange = () => drawEdges(drawn);
