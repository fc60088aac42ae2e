// Draws a scene that has been laid out: boxes as HTML, so that their rows are real links, over edges as SVG.

/**
 * Return the drawing. Each box is given its `element`, and each row its own.
 * `actions.open(node)` shows all of a node's columns, and `actions.reveal(node, side)` more of its neighbours.
 */
function drawScene({ boxes, edges }, size, subject, actions) {
  const lines = svgElement("svg", { class: "edges", ...size, "aria-hidden": "true" });
  const styles = [...EDGE_LABELS.keys()];
  const routed = edges.filter((edge) => edge.points);
  routed.sort((one, other) => styles.indexOf(one.style) - styles.indexOf(other.style));
  const shapes = new Map(routed.map((edge) => [edge, drawEdge(edge)]));
  lines.append(...shapes.values());

  const drawing = element(`div.drawing.${subject.way ? "has-way" : ""}`, {}, lines);
  setSize(drawing, size);
  for (const box of boxes.toSorted((one, other) => one.x - other.x || one.y - other.y)) {
    box.element = drawBox(box, subject, actions);
    const own = routed.filter((edge) => edge.from.box === box || edge.to.box === box).map((edge) => shapes.get(edge));
    for (const [type, isOn] of Object.entries({
      mouseenter: true,
      focusin: true,
      mouseleave: false,
      focusout: false,
    })) {
      box.element.addEventListener(type, () => own.forEach((shape) => shape.classList.toggle("near", isOn)));
    }
    drawing.append(box.element);
  }
  return drawing;
}

/** Give an element sizes or positions, in pixels. */
function setSize(target, pixels) {
  for (const [property, value] of Object.entries(pixels)) target.style[property] = `${value}px`;
  return target;
}

/** Return an edge: curves between the layers, straight lines along its lanes, and an arrowhead. */
function drawEdge({ points, style }) {
  let path = `M${points[0].x} ${points[0].y}`;
  for (let at = 0; at < points.length; at += 2) {
    const [start, end] = [points[at], points[at + 1]];
    const middle = (start.x + end.x) / 2;
    const endX = at + 2 === points.length ? end.x - 6 : end.x; // The last stops at the arrowhead.
    path += `L${start.x} ${start.y}C${middle} ${start.y} ${middle - 3} ${end.y} ${endX} ${end.y}`;
  }
  const tip = points.at(-1);
  const shape = svgElement("g", { class: `edge edge-${style}` });
  shape.append(svgElement("path", { class: "line", d: path }));
  shape.append(svgElement("path", { class: "tip", d: `M${tip.x} ${tip.y}l-7 -3.5v7z` }));
  return shape;
}

/** Return the box of a node. */
function drawBox(box, subject, actions) {
  const { node } = box;
  const title = element("span.box-name", {}, box.label);
  const caption = element("span.box-caption", {}, element("span", {}, box.caption), statusMark(node.status));
  const heading = element("a.box-heading", { href: linkTo(node), title: node.name }, kindIcon(node), title, caption);
  const drawn = element("div.box", { role: "group", "aria-label": node.name }, heading);
  setSize(heading, { height: HEADING_HEIGHT });
  setSize(drawn, { left: box.x, top: box.y, width: box.width, height: box.height });
  drawn.classList.toggle("subject", subject.centres.length === 1 && box.side === "centre");
  drawn.classList.toggle("unlit", box.isUnlit);
  if (node.status) drawn.classList.add(`is-${node.status}`);

  if (box.rows.length > 0) {
    for (const row of box.rows) row.element = setSize(drawRow(box, row, subject.way, actions), { height: ROW_HEIGHT });
    const rows = element(
      "div.box-rows",
      {},
      box.rows.map((row) => row.element),
    );
    drawn.append(setSize(rows, { paddingTop: ROWS_PADDING, paddingBottom: ROWS_PADDING }));
  }
  if (hasFooter(box)) {
    const buttons = ["parents", "children"].map((side) => drawRevealButton(box, side, actions));
    drawn.append(setSize(element("div.box-footer", {}, buttons), { height: FOOTER_HEIGHT }));
  }
  return drawn;
}

/** Return a row of a box. */
function drawRow(box, { type, label, column }, way, actions) {
  if (type === "steps") return element("div.row.steps", { title: label }, icon("rows"), element("span", {}, label));
  if (type === "more") {
    return element("button.row.rest", { type: "button", onclick: () => actions.open(box.node) }, label);
  }

  const isChosen = way?.column === column;
  const attributes = {
    href: isChosen ? linkTo(box.node) : linkTo(box.node, column.name), // A second click puts the light out.
    title: column.name,
    "aria-current": isChosen ? "true" : null,
  };
  const name = element("span.row-name", {}, label);
  const row = element("a.row", attributes, name, columnTag(column));
  row.classList.toggle("lit", way?.lit.has(column) ?? false);
  row.classList.toggle("lost", isLost(column));
  return row;
}

/** Return the most telling thing to say beside a column's name, or null if there is nothing. */
function columnTag(column) {
  if (differs(column)) return statusMark(column.status);
  if (column.status === "same") return element("span.mark.is-same", {}, icon("same"), "same");
  if (column.isUnused) return element("span.tag", {}, "unused");
  const evidence = EVIDENCE.get(column.evidence);
  if (!evidence) return null;
  return element("span.tag", { title: evidence.sentence }, evidence.label);
}

/** Return the button that draws more of a box's neighbours on one side, or null if all are drawn. */
function drawRevealButton(box, side, actions) {
  if (box.hidden[side] === 0) return null;
  const count = `${formatNumber(box.hidden[side])} more`;
  const attributes = {
    type: "button",
    "aria-label": `${count} ${side === "parents" ? "upstream" : "downstream"} of ${box.node.name}`,
    onclick: () => actions.reveal(box.node, side),
  };
  return element(`button.${side}`, attributes, side === "parents" ? [icon("left"), count] : [count, icon("right")]);
}

/** Return a key to the styles of edge that a scene has, unless they are all plain. */
function drawLegend({ edges }) {
  const used = new Set(edges.map((edge) => edge.style));
  const styles = [...EDGE_LABELS.keys()].reverse().filter((style) => used.has(style) && style !== "plain");
  return styles.map((style) => {
    const sample = svgElement("svg", { width: 26, height: 8, "aria-hidden": "true" });
    sample.append(
      drawEdge({
        points: [
          { x: 0, y: 4 },
          { x: 26, y: 4 },
        ],
        style,
      }),
    );
    return element("span", {}, sample, EDGE_LABELS.get(style));
  });
}
