// Gives each box of a scene a position, in layers from left to right, and each edge a path that passes no box.
//
// An edge that skips a layer gets a lane there: a slot of no height, which is placed among the boxes as one of them.

// These are in pixels. `drawing.js` gives the elements these very sizes.
const HEADING_HEIGHT = 48;
const ROW_HEIGHT = 24;
const ROWS_PADDING = 4;
const FOOTER_HEIGHT = 26;
const CHARACTER_WIDTH = 7.3;
const NARROWEST_BOX = 150;
const LAYER_GAP = 60;
const BOX_GAP = 16;
const LANE_GAP = 9;

const SWEEPS = 4;

/** Set `layer`, `x`, `y`, `width` and `height` on each box and `points` on each edge. Return the size of the whole. */
function layOut({ boxes, edges }) {
  assignLayers(boxes, edges);
  for (const box of boxes) Object.assign(box, { y: 0, height: measureHeight(box), before: [], after: [] });
  const { lanes, routes } = routeEdges(edges);
  const byLayer = groupBy([...boxes, ...lanes], (slot) => slot.layer);
  const layers = [...byLayer.keys()].sort((one, other) => one - other).map((layer) => byLayer.get(layer));
  const width = placeAcross(layers);
  const height = placeDown(layers);
  for (const [edge, route] of routes) edge.points = listPoints(route);
  return { width, height };
}

/** Put each box in a layer after those of its parents. */
function assignLayers(boxes, edges) {
  const childrenOf = groupBy(edges, (edge) => edge.from.box);
  const listChildren = (box) => (childrenOf.get(box) ?? []).map((edge) => edge.to.box);
  const childrenFirst = [];
  const visited = new Set();

  function visit(box) {
    if (visited.has(box)) return;
    visited.add(box);
    listChildren(box).forEach(visit);
    childrenFirst.push(box);
  }

  boxes.forEach(visit);
  for (const box of boxes) box.layer = 0;
  // A damaged manifest may have a cycle. The edge that closes it leads to a box that is done, and is passed over.
  const done = new Set();
  for (const box of childrenFirst.toReversed()) {
    done.add(box);
    for (const child of listChildren(box).filter((each) => !done.has(each))) {
      child.layer = Math.max(child.layer, box.layer + 1);
    }
  }
  // What is upstream moves as near to its children as it can.
  for (const box of childrenFirst.filter((each) => each.side === "parents")) {
    const later = listChildren(box).filter((child) => child.layer > box.layer);
    if (later.length > 0) box.layer = Math.min(...later.map((child) => child.layer)) - 1;
  }
}

/** Return true if a box has buttons for neighbours that are not drawn. */
function hasFooter(box) {
  return box.hidden.parents + box.hidden.children > 0;
}

/** Return the height of a box. */
function measureHeight(box) {
  let height = HEADING_HEIGHT;
  if (box.rows.length > 0) height += box.rows.length * ROW_HEIGHT + 2 * ROWS_PADDING;
  if (hasFooter(box)) height += FOOTER_HEIGHT;
  return height;
}

/** Return the width that a box needs for its words. Names are in a font of fixed width, and prose is narrower. */
function measureWidth(box) {
  const measure = (label) => label.length * CHARACTER_WIDTH;
  const measureProse = (words) => measure(words.slice(0, LONGEST_LABEL + 8)) * 0.8;
  let captionWidth = measureProse(box.caption);
  if (box.node.status) captionWidth += measureProse(STATUSES.get(box.node.status).label) + 34;
  // The numbers are the room that padding, icons and tags take.
  let width = Math.max(NARROWEST_BOX, measure(box.label) + 48, captionWidth + 48);
  if (box.hidden.parents > 0 && box.hidden.children > 0) width = Math.max(width, 190);
  for (const { label, column } of box.rows) {
    const hasTag = column && (column.status || column.isUnused || column.evidence !== "code");
    width = Math.max(width, (column ? measure(label) : measureProse(label)) + (hasTag ? 100 : 42));
  }
  return Math.ceil(width);
}

/** Return how far below the top of its box an edge attaches. */
function measurePort({ box, row }) {
  if (!row) return HEADING_HEIGHT / 2;
  return HEADING_HEIGHT + ROWS_PADDING + (box.rows.indexOf(row) + 0.5) * ROW_HEIGHT;
}

/** Return the lanes, and the stops of each edge. Each slot is told what it is tied to `before` and `after` it. */
function routeEdges(edges) {
  const lanes = [];
  const routes = new Map();
  const forward = edges.filter((edge) => edge.to.box.layer > edge.from.box.layer);
  for (const siblings of groupBy(forward, (edge) => edge.from.row ?? edge.from.box).values()) {
    const laneInLayer = new Map(); // Edges from one row share their lanes, and so run as one line until they part.
    for (const edge of siblings) {
      const route = [{ slot: edge.from.box, offset: measurePort(edge.from) }];
      for (let layer = edge.from.box.layer + 1; layer < edge.to.box.layer; layer++) {
        if (!laneInLayer.has(layer)) laneInLayer.set(layer, { layer, y: 0, height: 0, before: [], after: [] });
        route.push({ slot: laneInLayer.get(layer), offset: 0 });
      }
      route.push({ slot: edge.to.box, offset: measurePort(edge.to) });
      // A lit edge pulls harder, so that the way is the straightest line.
      const weight = edge.style === "plain" ? 1 : 4;
      for (let at = 1; at < route.length; at++) {
        const [left, right] = [route[at - 1], route[at]];
        left.slot.after.push({ offset: left.offset, other: right, weight });
        right.slot.before.push({ offset: right.offset, other: left, weight });
      }
      routes.set(edge, route);
    }
    lanes.push(...laneInLayer.values());
  }
  return { lanes, routes };
}

/** Set `x` and `width` on each slot, and return the width of the whole. */
function placeAcross(layers) {
  let x = 0;
  for (const slots of layers) {
    const width = Math.max(0, ...slots.filter((slot) => slot.node).map(measureWidth));
    for (const slot of slots) Object.assign(slot, { x, width });
    x += width + LAYER_GAP;
  }
  return x - LAYER_GAP;
}

/** Set `y` on each slot, by moving each layer in turn towards what it is tied to. Return the height of the whole. */
function placeDown(layers) {
  for (const slots of layers) settleLayer(slots, () => [], false);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const slots of layers.toReversed()) settleLayer(slots, (slot) => slot.after, true);
    for (const slots of layers) settleLayer(slots, (slot) => slot.before, true);
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const slots of layers) settleLayer(slots, (slot) => [...slot.before, ...slot.after], false);
  }
  const all = layers.flat();
  const top = Math.min(...all.map((slot) => slot.y));
  for (const slot of all) slot.y = Math.round(slot.y - top);
  return Math.max(...all.map((slot) => slot.y + slot.height));
}

/** Move the slots of a layer as near as they can get to where their ties pull them, with none overlapping. */
function settleLayer(slots, listTies, mayReorder) {
  for (const slot of slots) {
    const ties = listTies(slot);
    const sum = (valueOf) => ties.reduce((total, tie) => total + tie.weight * valueOf(tie), 0);
    const weight = sum(() => 1);
    slot.pull = weight || 0.1;
    slot.wanted = weight ? sum((tie) => tie.other.slot.y + tie.other.offset - tie.offset) / weight : slot.y;
    // Slots are sorted by where their edges come from, which is what keeps those from crossing.
    slot.order = weight ? sum((tie) => tie.other.slot.y + tie.other.offset) / weight : slot.y + slot.height / 2;
  }
  if (mayReorder) slots.sort((one, other) => one.order - other.order);

  // Think of the slots as stacked tightly, and then shifted. Neighbours that would collide share one shift.
  const runs = [];
  let stacked = 0;
  slots.forEach((slot, position) => {
    slot.y = stacked;
    stacked += slot.height + (slot.node || slots[position + 1]?.node ? BOX_GAP : LANE_GAP);
    let run = { slots: [slot], shift: slot.wanted - slot.y, pull: slot.pull };
    while (runs.length > 0 && runs.at(-1).shift > run.shift) {
      const above = runs.pop();
      const pull = above.pull + run.pull;
      const shift = (above.shift * above.pull + run.shift * run.pull) / pull;
      run = { slots: [...above.slots, ...run.slots], shift, pull };
    }
    runs.push(run);
  });
  for (const run of runs) {
    for (const slot of run.slots) slot.y += run.shift;
  }
}

/** Return the points of an edge: it leaves a box, enters and leaves each lane, and enters a box. */
function listPoints(route) {
  const sides = route.flatMap(({ slot, offset }) => [
    { x: slot.x, y: slot.y + offset },
    { x: slot.x + slot.width, y: slot.y + offset },
  ]);
  return sides.slice(1, -1);
}
