// The pane that holds a graph. It joins the steps: choose the nodes, build the scene, lay it out, draw it, and show it.

const BREADTHS = [8, 6, 5, 4]; // So many nodes may be drawn at each distance from the subject.
const MOST_STEPS = 6;
const ZOOM_STEP = 1.25;
const SMALLEST_OVERVIEW_ZOOM = 0.5;

/** The graph of one subject. Its `pane` must be in the document before `start` is called. */
class Graph {
  /** `opened` holds the nodes that show all their columns. It is added to, so that the next graph can be given it. */
  constructor(subject, opened = new Set()) {
    Object.assign(this, { subject, opened });
    this.viewport = new Viewport();
    this.legend = element("div.legend");
    const zoomButton = (label, shape, onclick) =>
      element("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(shape));
    this.widenButton = element("button.widen", { type: "button", onclick: () => this.widen() }, "Draw more");
    const buttons = element(
      "div.zoom",
      {},
      this.widenButton,
      zoomButton("Zoom out", "minus", () => this.viewport.zoomBy(1 / ZOOM_STEP)),
      zoomButton("Zoom in", "plus", () => this.viewport.zoomBy(ZOOM_STEP)),
      zoomButton("Fit the whole graph", "fit", () => this.viewport.fit()),
    );
    const label = "Graph. The arrow keys move within it.";
    const foot = element("div.graph-foot", {}, this.legend, buttons);
    this.pane = element("div.graph", { role: "region", "aria-label": label }, this.viewport.element, foot);
  }

  /** Draw as much of the neighbourhood as fits in the pane, and scroll to the subject. */
  start() {
    this.chooseBreadth();
    this.chooseDepth();
    this.arrange();
    this.draw(this.viewport.chooseZoom(this.size));
    this.scrollToSubject();
  }

  /** Take one step each way, with as many nodes as fit in the pane, or else with the fewest. */
  chooseBreadth() {
    for (const breadth of BREADTHS) {
      this.neighbourhood = new Neighbourhood(this.subject, breadth);
      for (const side of this.subject.sides) this.neighbourhood.grow(side);
      this.arrange();
      const { across, down } = this.viewport.measureFit(this.size);
      if (Math.min(across, down) >= SMALLEST_READABLE_ZOOM) return;
    }
  }

  /** Take further steps, each way in turn, for as long as they fit. */
  chooseDepth() {
    // If the first step is already too tall, as with a model whose columns are unfolded, others may be as tall.
    const leastDown = Math.min(SMALLEST_READABLE_ZOOM, this.viewport.measureFit(this.size).down * 0.9);
    let sides = this.subject.sides;
    for (let step = 1; step < MOST_STEPS; step++) sides = sides.filter((side) => this.tryStep(side, leastDown));
  }

  /** Take one step on a side and return true, or take it back if it adds nothing or does not fit. */
  tryStep(side, leastDown) {
    const added = this.neighbourhood.grow(side);
    if (added.length === 0) return false;
    this.arrange();
    const { across, down } = this.viewport.measureFit(this.size);
    if (across >= SMALLEST_READABLE_ZOOM && down >= leastDown) return true;
    this.neighbourhood.remove(added);
    return false;
  }

  /** Draw one step more each way, whether or not it fits. */
  widen() {
    this.neighbourhood.addCentres();
    for (const side of this.subject.sides) this.neighbourhood.widen(side);
    this.redrawAround(this.findSubject().box.node);
    this.viewport.fit(SMALLEST_OVERVIEW_ZOOM);
  }

  /** Scroll so that the lit boxes are in the middle, as far as that leaves the subject in sight. */
  scrollToSubject() {
    const { box, row } = this.findSubject();
    const lit = this.scene.boxes.filter((each) => !each.isUnlit);
    const middle = {
      x: (Math.min(...lit.map((each) => each.x)) + Math.max(...lit.map((each) => each.x + each.width))) / 2,
      y: (Math.min(...lit.map((each) => each.y)) + Math.max(...lit.map((each) => each.y + each.height))) / 2,
    };
    const subjectX = box.x + box.width / 2;
    const subjectY = box.y + measurePort({ box, row });
    // The subject stays in the middle part of the window, so that some of what is on each side of it shows too.
    const room = this.viewport.measureRoom();
    const slack = { x: Math.max(0, (room.width - box.width) * 0.42), y: room.height * 0.2 };
    const point = {
      x: Math.min(Math.max(middle.x, subjectX - slack.x), subjectX + slack.x),
      y: Math.min(Math.max(middle.y, subjectY - slack.y), subjectY + slack.y),
    };
    this.viewport.bring(point, this.viewport.findMiddle());
  }

  /** Move the keyboard's focus into the graph. */
  takeFocus = (options = {}) => {
    this.pane.querySelector(".box [tabindex='0']").focus({ preventScroll: options.preventScroll ?? false });
  };

  /** Return the box of the first centre, with the row of the chosen column if there is one. */
  findSubject() {
    const box = this.scene.boxes[0];
    return { box, row: box.rows.find((row) => row.column && row.column === this.subject.way?.column) ?? null };
  }

  /** Work out the boxes and edges, and where each goes. */
  arrange() {
    this.scene = buildScene(this.neighbourhood, this.opened);
    this.size = layOut(this.scene);
    // On a phone the pane is no taller than this, so that the lists below it come into view.
    this.pane.style.setProperty("--needed-height", `${this.size.height + DRAWING_MARGIN + FOOT_MARGIN + 16}px`);
  }

  /** Put what has been arranged on the screen. */
  draw(zoom) {
    const actions = { open: (node) => this.openColumns(node), reveal: (node, side) => this.reveal(node, side) };
    const drawing = drawScene(this.scene, this.size, this.subject, actions);
    const { box, row } = this.findSubject();
    enableArrowKeys(drawing, row?.element ?? box.element.firstChild);
    this.viewport.show(drawing, this.size, zoom);

    this.legend.replaceChildren(...drawLegend(this.scene));
    const undrawn = this.neighbourhood.listHiddenCentres();
    this.widenButton.disabled = undrawn.length === 0 && !this.scene.boxes.some(hasFooter);
    if (undrawn.length > 0) this.legend.append(element("span", {}, `${formatNumber(undrawn.length)} more not drawn`));
  }

  /** Return the box of a drawn node. */
  findBox(node) {
    return this.scene.boxes.find((box) => box.node === node);
  }

  /** Draw again after something was added, and keep this node where it is on the screen. */
  redrawAround(node) {
    const place = this.viewport.locate(this.findBox(node));
    this.arrange();
    this.draw(this.viewport.zoom);
    this.viewport.bring(this.findBox(node), place);
  }

  /** Show all of a node's columns. */
  openColumns(node) {
    const shown = new Set(this.findBox(node).rows.map((row) => row.column));
    this.opened.add(node);
    this.redrawAround(node);
    this.findBox(node)
      .rows.find((row) => !shown.has(row.column))
      .element.focus({ preventScroll: true });
  }

  /** Draw more of a node's neighbours, and go to the first of them. */
  reveal(node, side) {
    const [first] = this.neighbourhood.reveal(node, side);
    this.redrawAround(node);
    const drawn = this.findBox(first).element;
    drawn.firstChild.focus({ preventScroll: true });
    drawn.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
