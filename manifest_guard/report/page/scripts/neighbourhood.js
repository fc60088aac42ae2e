// Chooses which nodes to draw: the near part of what is above and below the subject, and what the user asks for then.

/**
 * @typedef {object} Subject What a graph is about.
 * @property {Node[]} centres The nodes from which it grows.
 * @property {?Way} way The way to light, if a column is chosen.
 * @property {string[]} sides In which directions it grows: "parents", "children" or both.
 */

const MOST_UNLIT = 2; // Beside a lit way, so many other neighbours are drawn on each side, for bearings.
const REVEALED_AT_ONCE = 12;

/** The nodes that one graph draws. */
class Neighbourhood {
  /** Start with the subject's first few centres. Each step will add at most `breadth` nodes. */
  constructor(subject, breadth) {
    Object.assign(this, { subject, breadth });
    /** Each drawn node, with its side: "parents", "children" or "centre". */
    this.sideOf = new Map(subject.centres.slice(0, breadth + 2).map((node) => [node, "centre"]));
  }

  /** Add the nodes one step further on a side, and return them. */
  grow(side) {
    const drawn = [...this.sideOf.keys()];
    const isAtEnd = (node) => !this.listNeighbours(node, side).some((other) => this.sideOf.get(other) === side);
    return this.addNeighbours(drawn.filter(isAtEnd), side);
  }

  /** Add a step on a side, or past the last step some of the nodes that were passed over. */
  widen(side) {
    if (this.grow(side).length === 0) this.addNeighbours([...this.sideOf.keys()], side);
  }

  /** Add more of the subject's centres, if not all are drawn. */
  addCentres() {
    for (const node of this.listHiddenCentres().slice(0, this.breadth)) this.sideOf.set(node, "centre");
  }

  /** Return the centres that are not drawn. */
  listHiddenCentres() {
    return this.subject.centres.filter((node) => !this.sideOf.has(node));
  }

  /** Add some neighbours of these nodes and return them. The nodes take turns, so that none crowds out the rest. */
  addNeighbours(nodes, side) {
    const queues = nodes.map((node) => this.listHidden(node, side));
    const added = [];
    let unlitCount = 0;
    for (let turn = 0; turn < this.breadth; turn++) {
      for (const next of queues.map((queue) => queue[turn])) {
        if (!next || this.sideOf.has(next) || added.length === this.breadth) continue;
        if (this.isUnlit(next) && ++unlitCount > MOST_UNLIT) continue;
        this.sideOf.set(next, side);
        added.push(next);
      }
    }
    return added;
  }

  /** Take back nodes that were added. */
  remove(nodes) {
    for (const node of nodes) this.sideOf.delete(node);
  }

  /** Return true if a way is lit, and the node is not on it. */
  isUnlit(node) {
    return this.subject.way !== null && !this.subject.way.links.nodes.has(node);
  }

  /** Return the neighbours on one side of a drawn node that belong in this graph, the most telling first. */
  listNeighbours(node, side) {
    const ownSide = this.sideOf.get(node);
    if (!this.subject.sides.includes(side) || (ownSide !== "centre" && ownSide !== side)) return [];
    if (!this.subject.way) return worstFirst(node[side]);
    const lit = worstFirst([...(this.subject.way.links[side].get(node) ?? [])]);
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
