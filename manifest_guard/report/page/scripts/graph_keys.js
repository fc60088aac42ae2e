// The keyboard in a graph. Tab stops there once, since a box may have 500 rows, and the arrow keys move within it.

/** Make `first` the drawing's one stop for Tab, and let the arrow keys move that stop. */
function enableArrowKeys(drawing, first) {
  const controls = [...drawing.querySelectorAll("a, button")];
  for (const control of controls) control.tabIndex = -1;
  let current = first;
  current.tabIndex = 0;

  drawing.addEventListener("focusin", (event) => {
    current.tabIndex = -1;
    current = event.target;
    current.tabIndex = 0;
  });
  drawing.addEventListener("keydown", (event) => {
    // With Alt or the Command key, the left arrow is the browser's Back.
    if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
    event.preventDefault();
    const next = findNextControl(controls, current, event.key);
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}

/** Return the control to which an arrow key leads, or undefined at the edge. `controls` go down each layer in turn. */
function findNextControl(controls, current, key) {
  const layerOf = (control) => control.closest(".box").offsetLeft;
  const forwards = key === "ArrowDown" || key === "ArrowRight";
  const position = controls.indexOf(current);
  const ahead = forwards ? controls.slice(position + 1) : controls.slice(0, position).reverse();
  if (key === "ArrowDown" || key === "ArrowUp") return ahead.find((control) => layerOf(control) === layerOf(current));

  const beyond = ahead.filter((control) => layerOf(control) !== layerOf(current));
  const nextLayer = beyond.filter((control) => layerOf(control) === layerOf(beyond[0]));
  // From a lit row the keys follow the way, if it goes on in that layer.
  const lit = nextLayer.filter((control) => control.matches(".lit") && current.matches(".lit"));
  const top = current.getBoundingClientRect().top;
  const distanceTo = (control) => Math.abs(control.getBoundingClientRect().top - top);
  return (lit.length > 0 ? lit : nextLayer).sort((one, other) => distanceTo(one) - distanceTo(other))[0];
}
