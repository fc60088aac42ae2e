// The small parts that the views share: links, marks, lists that grow, places in files, and commands.

// What a diff can do to a node or a column, the worst first. Each has a shape and a label, so colour is never alone.
const STATUSES = new Map([
  ["broken", { label: "broken", shape: "broken" }],
  ["unchecked", { label: "unchecked", shape: "unchecked" }],
  ["removed", { label: "removed", shape: "minus" }],
  ["absent", { label: "not there", shape: "minus" }],
  ["changed", { label: "changed", shape: "changed" }],
  ["added", { label: "added", shape: "plus" }],
  ["reached", { label: "may differ", shape: "reached" }],
  ["same", { label: "proved the same", shape: "same" }],
]);
const STATUS_ORDER = [...STATUSES.keys(), ""];
const EVIDENCE = new Map([
  ["catalog", { label: "catalog", sentence: "It is known from the catalog." }],
  ["readers", { label: "inferred", sentence: "It is known only because another node reads it from here." }],
  ["yaml", { label: "YAML only", sentence: "It is known only because the YAML documents it." }],
  ["missing", { label: "not in SQL", sentence: "The YAML documents it, but the SQL does not give it." }],
]);
const FIRST_PAGE = 8;
const NEXT_PAGE = 100;

/** Return the nodes with the worst news first, and otherwise in their order. */
function worstFirst(nodes) {
  return nodes.toSorted((one, other) => STATUS_ORDER.indexOf(one.status) - STATUS_ORDER.indexOf(other.status));
}

/** Return the shape and the label of a status, or null for none. */
function statusMark(status) {
  if (!status) return null;
  const { label, shape } = STATUSES.get(status);
  return element(`span.mark.is-${status}`, {}, icon(shape), label);
}

/** Return the icon of a node's kind. */
function kindIcon(node) {
  if (node.isTest) return icon("test");
  if (isRelation(node) || node.kind === "exposure") return icon(node.kind);
  return icon("other");
}

/** Return a few words on what a node is, such as "public view" or "source". */
function describeKind(node) {
  if (node.otherProject) return `in project ${node.otherProject}`;
  const kind = node.kind === "model" && node.materialized ? node.materialized.replaceAll("_", " ") : node.kind;
  return node.isPublic ? `public ${kind}` : kind;
}

/** Return a name as text that may wrap after each underscore or dot. */
function breakable(name) {
  return name.split(/(?<=[_./])(?![_./])/).map((part) => [part, element("wbr")]);
}

/** Return a link to a node. */
function nodeLink(node) {
  return element("a.name", { href: linkTo(node) }, breakable(node.name));
}

/** Return a link to a column, which bears its name alone. */
function columnLink(column) {
  const style = isLost(column) ? "lost" : "";
  return element(`a.name.${style}`, { href: linkTo(column.node, column.name) }, breakable(column.name));
}

/** Return a link to a column, which bears its node's name too. */
function qualifiedLink(column) {
  const owner = element("span.owner", {}, breakable(column.node.name + "."));
  return element("a.name", { href: linkTo(column.node, column.name) }, owner, breakable(column.name));
}

/** Return an item of a list: a line with an icon, a link and what stands at its end, and then any further lines. */
function listItem(leadIcon, link, end, ...further) {
  const line = element("div.item-line", {}, element("span.item-name", {}, link), element("span.item-end", {}, end));
  return element("li.item", {}, leadIcon, element("div.item-body", {}, line, further));
}

/** Return the item for a node, which ends with its status or else its kind. */
function nodeItem(node, ...further) {
  return listItem(kindIcon(node), nodeLink(node), statusMark(node.status) ?? describeKind(node), further);
}

/** Return a list that shows its first few items, with a button for more. Only those shown are made. */
function pagedList(items, makeItem, firstPage = FIRST_PAGE, selector = "ul.list") {
  const list = element(selector);
  const button = element("button.more", { type: "button", onclick: showNextPage });
  let shown = 0;

  function show(count) {
    appendAll(list, items.slice(shown, shown + count).map(makeItem));
    shown = Math.min(items.length, shown + count);
    const left = items.length - shown;
    button.hidden = left === 0;
    button.textContent = `Show ${formatNumber(Math.min(left, NEXT_PAGE))} more`;
    if (left > NEXT_PAGE) button.textContent += ` of ${formatNumber(left)}`;
  }

  function showNextPage() {
    const firstNew = shown;
    show(NEXT_PAGE);
    list.children[firstNew].querySelector("a")?.focus({ preventScroll: true });
  }

  // A button for one item would take as much room as the item.
  show(items.length === firstPage + 1 ? items.length : firstPage);
  return element("div", {}, list, button);
}

/** Return links that run on as a line of text, of which the first few are shown. */
function linkRun(items, makeLink) {
  return pagedList(items, (item) => element("li", {}, makeLink(item)), 6, "ul.run");
}

/** Return a part of a view under a heading, which may end with a count. */
function section(title, count, ...content) {
  const heading = element("h2", {}, title, count && element("span.count", {}, count));
  return element("section", { "aria-label": title }, heading, content);
}

/** Return a section that lists the items, or null if there are none. */
function listSection(title, items, makeItem, firstPage = FIRST_PAGE) {
  if (items.length === 0) return null;
  return section(title, formatNumber(items.length), pagedList(items, makeItem, firstPage));
}

/** Return a sentence in small, quiet type, or null for none. */
function remark(...words) {
  if (!words.some(Boolean)) return null;
  return element("p.quiet", {}, words);
}

/** Return a box that stands out, in the colour of a status. */
function callout(status, ...content) {
  return element(`div.callout.is-${status}`, {}, content);
}

/** Return a path, which wraps after a slash if it can. */
function pathLine(path) {
  const parts = path.split(/(?<=\/)/).map((part) => element("span", {}, breakable(part)));
  return element("div.place", {}, parts);
}

/** Return a file and a line, with the text of the line if the page holds it. */
function placeLines(place) {
  if (!place) return null;
  const where = pathLine(`${place.file}:${place.line}`);
  if (place.excerpt === null) return where;
  const characters = [...place.excerpt.replaceAll("\t", " ")]; // Python counted code points.
  const end = place.start + place.length;
  const [before, name, after] = [[0, place.start], [place.start, end], [end]].map((range) =>
    characters.slice(...range).join(""),
  );
  return [where, element("code.excerpt", {}, before, name && element("mark", {}, name), after)];
}

/** Return a command with a button that copies it. */
function commandBox(command) {
  // Each word is kept whole if it can be, since a line would otherwise break after the dashes of an option.
  const words = command.split(/( )/).map((word) => (word === " " ? word : element("span", {}, word)));
  const text = element("code", {}, words);
  const button = element("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");

  async function copy() {
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      // A page that is not served securely has no clipboard.
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
  }

  return element("div.command", {}, text, button);
}

/** Return the command that gives the full answer about a node, or about its column of this name. */
function inspectCommand(node, columnName = null) {
  const isAmbiguous = project.nodes.some((other) => other !== node && other.name === node.name);
  const words = ["manifest-guard", "inspect", isAmbiguous || !/^\w+$/.test(node.name) ? node.id : node.name];
  if (columnName !== null) words.push("--column", columnName);
  return commandBox(words.map(quoteForShell).join(" "));
}

/** Return a view's heading, which takes the keyboard's focus when the view opens. */
function viewTitle(selector, ...content) {
  return element(selector, { tabindex: -1 }, content);
}

/** Return a view of two panes: words, and a graph. On a narrow screen the graph stands between `lead` and `details`. */
function workspace(lead, graph, details, style = "") {
  const skip = element("button.skip", { type: "button", onclick: graph.takeFocus }, "Skip to the graph");
  const panel = element("div.panel", {}, element("div.lead", {}, lead, skip), element("div.details", {}, details));
  return element(`div.workspace.${style}`, {}, panel, graph.pane);
}
