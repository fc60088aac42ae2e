// The pane that holds a graph. It joins the steps: choose the nodes, build the scene, lay it out, draw it, and show it.

const DEPTHS = [6, 4, 3, 2, 1];
const ZOOM_STEP = 1.25;

/** The graph of one subject. Its `pane` must be in the document before `start` is called. */
class Graph {
  /** `opened` holds the nodes that show all their columns. It is added to, so that the next graph can be given it. */
  constructor(subject, opened = new Set()) {
    Object.assign(this, { subject, opened });
    this.viewport = new Viewport();
    this.legend = element("div.legend");
    const zoomButton = (label, shape, onclick) =>
      element("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(shape));
    const buttons = element(
      "div.zoom",
      {},
      zoomButton("Zoom out", "minus", () => this.viewport.zoomBy(1 / ZOOM_STEP)),
      zoomButton("Zoom in", "plus", () => this.viewport.zoomBy(ZOOM_STEP)),
      zoomButton("Fit the whole graph", "fit", () => this.viewport.fit()),
    );
    const label = "Graph. The arrow keys move within it.";
    this.pane = element(
      "div.graph",
      { role: "region", "aria-label": label },
      this.viewport.element,
      this.legend,
      buttons,
    );
  }

  /** Draw as many steps from the subject as fit across the pane, and scroll to the subject. */
  start() {
    const fewestSteps = this.subject.way ? 2 : 1;
    for (const depth of DEPTHS.filter((each) => each >= fewestSteps)) {
      this.neighbourhood = new Neighbourhood(this.subject, depth);
      this.arrange();
      if (this.viewport.measureFit(this.size).across >= SMALLEST_READABLE_ZOOM) break;
    }
    this.draw(this.viewport.chooseZoom(this.size));
    this.scrollToSubject();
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
    const undrawn = this.subject.centres.filter((node) => !this.neighbourhood.sideOf.has(node));
    if (undrawn.length > 0)
      this.legend.append(element("span", {}, `${formatNumber(undrawn.length)} more are listed, not drawn`));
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
