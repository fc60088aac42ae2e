// Follows one column through the project: where its values come from, who names it, and what it reaches.

/**
 * @typedef {object} Way All that one column lights.
 * @property {Column} column
 * @property {Column[]} upstream The columns whose values go into it, the nearest first.
 * @property {Column[]} downstream The columns that it goes into, the nearest first.
 * @property {Set<Column>} lit Those two and itself.
 * @property {Reading[]} readings The places that name it or a column downstream.
 * @property {Reading[]} readers Those of them that name it, also through a chain of `*`.
 * @property {Map<Node, Node[]>} blindSpots Each node whose reading is not known, with its parents that hold the values.
 * @property {object} links The same way from node to node, as `linkWay` gives it.
 */

/** Return the starts and all that `next` leads to from them, the nearest first. A deep chain needs no recursion. */
function findReachable(starts, next) {
  const found = new Set(starts);
  for (const item of found) {
    for (const other of next(item)) found.add(other);
  }
  return [...found];
}

/** Return the way of a column. */
function traceColumn(column) {
  const above = findReachable([column], (each) => each.inputs);
  const below = findReachable([column], (each) => each.outputs);
  const starred = findReachable([column], (each) => each.outputs.filter((output) => output.isStarred));
  const way = {
    column,
    upstream: above.slice(1),
    downstream: below.slice(1),
    lit: new Set([...above, ...below]),
    readings: below.flatMap((each) => each.readings),
    readers: starred.flatMap((each) => each.readings),
    blindSpots: findBlindSpots(below),
  };
  return { ...way, links: linkWay(way) };
}

/** Return the nodes of a way, with the parents and the children that each has along it. */
function linkWay(way) {
  const links = { nodes: new Set([way.column.node]), parents: new Map(), children: new Map() };

  function link(side, node, other) {
    if (other.isTest || other === node) return;
    if (!links[side].has(node)) links[side].set(node, new Set());
    links[side].get(node).add(other);
    links.nodes.add(other);
  }

  for (const column of [way.column, ...way.upstream]) {
    for (const input of column.inputs) link("parents", column.node, input.node);
  }
  for (const column of [way.column, ...way.downstream]) {
    for (const output of column.outputs) link("children", column.node, output.node);
  }
  for (const reading of way.readings) link("children", reading.column.node, reading.node);
  for (const [node, holders] of way.blindSpots) {
    for (const holder of holders) link("children", holder, node);
  }
  return links;
}

/** Return why it is not known which columns a node reads, or "" if it is known. */
function explainBlindSpot(node) {
  if (node.untraced) return node.untraced;
  if (node.kind === "exposure") return "an exposure does not say which columns it reads";
  if (!node.isRead && node.status !== "removed") return "its columns were not read for this page";
  return "";
}

/** Return the nodes that may read these columns unseen, each with those of its parents that hold one. */
function findBlindSpots(columns) {
  const blindSpots = new Map();
  for (const holder of new Set(columns.map((column) => column.node))) {
    for (const child of [...holder.children, ...holder.tests]) {
      if (explainBlindSpot(child)) addTo(blindSpots, child, holder);
    }
  }
  return blindSpots;
}

/** Add an item to the list that a map has for a key. */
function addTo(lists, key, item) {
  if (!lists.has(key)) lists.set(key, []);
  lists.get(key).push(item);
}

/** Return the items in lists, by the key that each has. */
function groupBy(items, keyOf) {
  const lists = new Map();
  for (const item of items) addTo(lists, keyOf(item), item);
  return lists;
}
