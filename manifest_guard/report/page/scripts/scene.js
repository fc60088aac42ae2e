// Turns a neighbourhood into boxes with rows, and edges between those rows. Nothing has a position yet.

/**
 * @typedef {object} Box
 * @property {Node} node
 * @property {string} side
 * @property {boolean} isUnlit Whether a way is lit, and it is not on it.
 * @property {string} label Its name, cut to fit.
 * @property {string} caption
 * @property {Row[]} rows What stands under its heading.
 * @property {{parents: number, children: number}} hidden How many of its neighbours are not drawn.
 *
 * @typedef {{type: string, label: string, column: ?Column}} Row Its type is "column", "steps" or "more".
 * @typedef {{box: Box, row: ?Row}} Port Where an edge attaches. With no row, that is the heading.
 * @typedef {{from: Port, to: Port, style: string}} Edge Its style is a key of `EDGE_LABELS`.
 */

// The styles of edge, in the order in which they are painted.
const EDGE_LABELS = new Map([
  ["plain", "depends on"],
  ["unknown", "may read it"],
  ["steps", "decides rows"],
  ["value", "values"],
  ["broken", "breaks"],
]);
const MOST_CENTRE_ROWS = 14;
const MOST_OTHER_ROWS = 5;
const LONGEST_LABEL = 32; // This is in characters.

/** Return the boxes and edges. Each node in `opened` shows all its columns. */
function buildScene(neighbourhood, opened) {
  const { way } = neighbourhood.subject;
  const wayReadings = groupBy(way?.readings ?? [], (reading) => reading.node);
  const names = [...neighbourhood.sideOf.keys()].map((node) => node.name);
  const labels = shortenDistinctly(names, LONGEST_LABEL);
  const boxes = new Map();
  for (const [node, side] of neighbourhood.sideOf) {
    const rows = listColumnRows(node, neighbourhood.subject, opened.has(node));
    const steps = new Set((wayReadings.get(node) ?? []).map((reading) => reading.steps).filter(Boolean));
    if (steps.size > 0) rows.unshift({ type: "steps", label: describeSteps([...steps]), column: null });
    const hidden = {
      parents: neighbourhood.listHidden(node, "parents").length,
      children: neighbourhood.listHidden(node, "children").length,
    };
    boxes.set(node, {
      node,
      side,
      label: labels[boxes.size],
      caption: describeBox(node, rows),
      rows,
      hidden,
      isUnlit: neighbourhood.isUnlit(node),
    });
  }

  const edges = [];
  for (const [parent, children] of neighbourhood.listLinks()) {
    for (const child of children) {
      const [from, to] = [boxes.get(parent), boxes.get(child)];
      let found = listLostEdges(from, to);
      if (way) found = listWayEdges(from, to, way, wayReadings.get(child) ?? []);
      if (found.length === 0) found = [makeEdge(from, null, to, null, "plain")];
      edges.push(...withoutRepeats(found));
    }
  }
  return { boxes: [...boxes.values()], edges };
}

/** Return the words under a box's name. They count its columns where no row or mark does better. */
function describeBox(node, rows) {
  const kind = describeKind(node);
  if (node.status || !node.isRead || !isRelation(node)) return kind;
  if (node.hiddenBy) return `${kind} \u00b7 ${node.columns.length > 0 ? "partly known" : "not known"}`;
  if (rows.some((row) => row.column)) return kind;
  return `${kind} \u00b7 ${countNoun(node.columns.length, "column")}`;
}

/** Return words such as "in a filter", or a general phrase if the readings are in different steps. */
function describeSteps(steps) {
  return steps.length === 1 ? `in ${steps[0]}` : "decides its rows";
}

/** Return the rows for a node's columns: those that matter here, then others if it is the subject, then a count. */
function listColumnRows(node, { centres, way }, isOpened) {
  const isSubject = centres.length === 1 && centres[0] === node;
  const telling = node.columns.filter((column) => (way ? way.lit.has(column) : differs(column)));
  telling.sort((one, other) => isLost(other) - isLost(one));
  let chosen = new Set(telling.slice(0, MOST_OTHER_ROWS));
  if (isSubject) chosen = new Set([...new Set([...telling, ...node.columns])].slice(0, MOST_CENTRE_ROWS));
  // A row that counts one column would take as much room as the column.
  if (isOpened || (chosen.size > 0 && node.columns.length === chosen.size + 1)) chosen = new Set(node.columns);

  const shown = node.columns.filter((column) => chosen.has(column));
  const names = shown.map((column) => column.name);
  const labels = shortenDistinctly(names, LONGEST_LABEL);
  const rows = shown.map((column, position) => ({ type: "column", label: labels[position], column }));
  const left = node.columns.length - shown.length;
  if (left > 0 && shown.length > 0) rows.push({ type: "more", label: countNoun(left, "more column"), column: null });
  return rows;
}

/** Return the row of a column, or else the row that counts it, or else null for the heading. */
function findRow(box, column) {
  return box.rows.find((row) => row.column === column) ?? box.rows.find((row) => row.type === "more") ?? null;
}

/** Return an edge between two rows. */
function makeEdge(fromBox, fromRow, toBox, toRow, style) {
  return { from: { box: fromBox, row: fromRow }, to: { box: toBox, row: toRow }, style };
}

/** Return the edges of a lit way between two boxes. `readings` are those that the second has on the way. */
function listWayEdges(from, to, way, readings) {
  const edges = [];
  const feeding = new Set();
  for (const column of to.node.columns.filter((each) => way.lit.has(each))) {
    for (const input of column.inputs.filter((each) => each.node === from.node && way.lit.has(each))) {
      const style = isLost(input) || breaksOn(to.node, input) ? "broken" : "value";
      edges.push(makeEdge(from, findRow(from, input), to, findRow(to, column), style));
      feeding.add(input);
    }
  }
  for (const { column, steps } of readings.filter((reading) => reading.column.node === from.node)) {
    const stepsRow = steps ? to.rows.find((row) => row.type === "steps") : null;
    let style = steps ? "steps" : "value";
    if (breaksOn(to.node, column)) style = "broken";
    if (steps || !feeding.has(column)) edges.push(makeEdge(from, findRow(from, column), to, stepsRow, style));
  }
  if (edges.length === 0 && way.blindSpots.get(to.node)?.includes(from.node)) {
    for (const row of from.rows.filter((each) => way.lit.has(each.column))) {
      edges.push(makeEdge(from, row, to, null, "unknown"));
    }
  }
  return edges;
}

/** Return the edges along which a diff's lost columns pass from one box to another, or break it. */
function listLostEdges(from, to) {
  const edges = [];
  for (const column of to.node.columns.filter(isLost)) {
    for (const input of column.inputs.filter((each) => each.node === from.node)) {
      edges.push(makeEdge(from, findRow(from, input), to, findRow(to, column), "broken"));
    }
  }
  for (const { column } of to.node.breaks.filter((fault) => fault.parent === from.node)) {
    edges.push(makeEdge(from, column && findRow(from, column), to, null, "broken"));
  }
  return edges;
}

/** Return edges between two boxes, with one for each pair of rows. Many columns can share the row that counts them. */
function withoutRepeats(edges) {
  const keyOf = ({ from, to }) => `${from.box.rows.indexOf(from.row)} ${to.box.rows.indexOf(to.row)}`;
  return [...new Map(edges.map((edge) => [keyOf(edge), edge])).values()];
}
