// Chooses which nodes to draw: the near part of what is above and below the subject, and what the user asks for then.

/**
 * @typedef {object} Subject What a graph is about.
 * @property {Node[]} centres The nodes from which it grows.
 * @property {?Way} way The way to light, if a column is chosen.
 * @property {string[]} sides In which directions it grows: "parents", "children" or both.
 */

const MOST_CENTRES = 10;
const MOST_IN_STEP = 8; // So many nodes are drawn at each distance from the centres.
const MOST_UNLIT = 3; // Beside a lit way, so many other neighbours are drawn on each side, for bearings.
const REVEALED_AT_ONCE = 12;

/** The nodes that one graph draws. */
class Neighbourhood {
  /** Choose the nodes within `depth` steps of the subject. */
  constructor(subject, depth) {
    this.subject = subject;
    this.wayLinks = subject.way && linkWay(subject.way);
    /** Each drawn node, with its side: "parents", "children" or "centre". */
    this.sideOf = new Map(subject.centres.slice(0, MOST_CENTRES).map((node) => [node, "centre"]));
    const centres = [...this.sideOf.keys()];
    for (const side of subject.sides) {
      let step = centres;
      for (let distance = 0; distance < depth; distance++) step = this.takeStep(step, side);
    }
  }

  /** Add some neighbours of these nodes and return them. The nodes take turns, so that none crowds out the rest. */
  takeStep(nodes, side) {
    const queues = nodes.map((node) => this.listHidden(node, side));
    const added = [];
    let unlitCount = 0;
    for (let turn = 0; turn < MOST_IN_STEP; turn++) {
      for (const next of queues.map((queue) => queue[turn])) {
        if (!next || this.sideOf.has(next) || added.length === MOST_IN_STEP) continue;
        if (this.isUnlit(next) && ++unlitCount > MOST_UNLIT) continue;
        this.sideOf.set(next, side);
        added.push(next);
      }
    }
    return added;
  }

  /** Return true if a way is lit, and the node is not on it. */
  isUnlit(node) {
    return this.wayLinks !== null && !this.wayLinks.nodes.has(node);
  }

  /** Return the neighbours on one side of a drawn node that belong in this graph, the most telling first. */
  listNeighbours(node, side) {
    const ownSide = this.sideOf.get(node);
    if (!this.subject.sides.includes(side) || (ownSide !== "centre" && ownSide !== side)) return [];
    if (!this.wayLinks) return worstFirst(node[side]);
    const lit = worstFirst([...(this.wayLinks[side].get(node) ?? [])]);
    if (ownSide !== "centre") return lit;
    return [...new Set([...lit, ...worstFirst(node[side])])];
  }

  /** Return those of a node's neighbours that are not drawn. */
  listHidden(node, side) {
    return this.listNeighbours(node, side).filter((other) => !this.sideOf.has(other));
  }

  /** Draw more of a node's neighbours, and return them. */
  reveal(node, side) {
    const added = this.listHidden(node, side).slice(0, REVEALED_AT_ONCE);
    for (const other of added) this.sideOf.set(other, side);
    return added;
  }

  /** Return each drawn node with the drawn children to which an edge leads. */
  listLinks() {
    const links = new Map([...this.sideOf.keys()].map((node) => [node, new Set()]));
    for (const node of links.keys()) {
      for (const parent of this.listNeighbours(node, "parents")) links.get(parent)?.add(node);
      for (const child of this.listNeighbours(node, "children")) {
        if (links.has(child)) links.get(node).add(child);
      }
    }
    return links;
  }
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
