// The window onto a drawing. It scrolls as any element does, and can also be zoomed, and dragged with a mouse.

const DRAWING_MARGIN = 24;
const FOOT_MARGIN = 56; // The legend and the zoom buttons lie over this much of the window.
const SMALLEST_READABLE_ZOOM = 0.8;
const ZOOM_RANGE = [0.15, 1.6];

/** A scrolling window that shows one drawing at a time. */
class Viewport {
  constructor() {
    this.stage = element("div.stage");
    this.element = element("div.viewport", { tabindex: -1 }, this.stage);
    this.zoom = 1;
    this.listenForDrags();
  }

  /** Show a drawing in place of the last, at this zoom. */
  show(drawing, size, zoom) {
    Object.assign(this, { drawing, size });
    this.stage.replaceChildren(drawing);
    this.applyZoom(zoom);
  }

  /** Return the zooms at which a drawing of this size would just fit, across and down. */
  measureFit({ width, height }) {
    return {
      across: (this.element.offsetWidth - 2 * DRAWING_MARGIN - 1) / width,
      down: (this.element.offsetHeight - DRAWING_MARGIN - FOOT_MARGIN - 1) / height,
    };
  }

  /** Return the size of the window, in the drawing's pixels. */
  measureRoom() {
    return { width: this.element.clientWidth / this.zoom, height: this.element.clientHeight / this.zoom };
  }

  /** Return the zoom that shows most of a drawing while its names can still be read. */
  chooseZoom(size) {
    const { across, down } = this.measureFit(size);
    const fit = down < SMALLEST_READABLE_ZOOM ? across : Math.min(across, down);
    return Math.min(1, Math.max(SMALLEST_READABLE_ZOOM, fit));
  }

  /** Zoom so that all of the drawing shows, but to no less than `smallest`. */
  fit(smallest = 0) {
    const { across, down } = this.measureFit(this.size);
    this.zoomBy(Math.max(smallest, Math.min(1, across, down)) / this.zoom);
  }

  /** Zoom by a factor, about the middle of the window. */
  zoomBy(factor) {
    const middle = this.findMiddle();
    const origin = this.locate({ x: 0, y: 0 });
    const point = { x: (middle.x - origin.x) / this.zoom, y: (middle.y - origin.y) / this.zoom };
    this.applyZoom(this.zoom * factor);
    this.bring(point, middle);
  }

  /** Scale the drawing, and make the stage as large as it then is. */
  applyZoom(zoom) {
    this.zoom = Math.min(Math.max(zoom, ZOOM_RANGE[0]), ZOOM_RANGE[1]);
    this.drawing.style.transform = `scale(${this.zoom})`;
    setSize(this.drawing, { left: DRAWING_MARGIN, top: DRAWING_MARGIN });
    setSize(this.stage, {
      width: Math.floor(this.size.width * this.zoom) + 2 * DRAWING_MARGIN,
      height: Math.floor(this.size.height * this.zoom) + DRAWING_MARGIN + FOOT_MARGIN,
    });
  }

  /** Return where on the screen the middle of the window is. */
  findMiddle() {
    const frame = this.element.getBoundingClientRect();
    return { x: frame.left + frame.width / 2, y: frame.top + frame.height / 2 };
  }

  /** Return where on the screen a point of the drawing is. */
  locate({ x, y }) {
    const frame = this.drawing.getBoundingClientRect();
    return { x: frame.left + x * this.zoom, y: frame.top + y * this.zoom };
  }

  /** Scroll so that a point of the drawing is as near as it can be to a place on the screen. */
  bring(point, place) {
    const now = this.locate(point);
    this.element.scrollBy(now.x - place.x, now.y - place.y);
  }

  /** Let a mouse drag the background. A finger scrolls it without help. */
  listenForDrags() {
    this.element.addEventListener("pointerdown", (event) => {
      const isOnScrollbar = event.target === this.element && event.offsetX >= this.element.clientWidth;
      const isBelowContent = event.target === this.element && event.offsetY >= this.element.clientHeight;
      if (event.pointerType !== "mouse" || event.button !== 0 || isOnScrollbar || isBelowContent) return;
      if (!event.target.closest(".box")) this.element.setPointerCapture(event.pointerId);
    });
    this.element.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && this.element.hasPointerCapture(event.pointerId)) {
        this.element.scrollBy(-event.movementX, -event.movementY);
      }
    });
  }
}
