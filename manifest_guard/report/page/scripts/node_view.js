// The view of one node: its neighbourhood, and beside that its columns, parents, children and tests.

const FEWEST_COLUMNS_TO_FILTER = 15;

/** Return the view of a node. `missingColumn` is a name that the address asks for, and that the node lacks. */
function viewNode(node, opened, missingColumn = null) {
  // A test is no box, so its graph is that of what it tests.
  const centres = node.isTest && node.parents.length > 0 ? node.parents : [node];
  const graph = new Graph({ centres, way: null, sides: ["parents", "children"] }, opened);
  const facts = [describeKind(node), node.packageName !== project.name && node.packageName, node.owner];
  const lead = [
    element("p.eyebrow", {}, kindIcon(node), element("span", {}, facts.filter(Boolean).join(" \u00b7 "))),
    viewTitle("h1.name", breakable(node.name)),
    node.file && pathLine(node.file),
    missingColumn !== null && explainMissingColumn(node, missingColumn),
    explainChange(node),
    explainLimits(node),
  ];
  const details = [
    node.codeDiff.length > 0 && section("Edit", "", codeBlock(node.codeDiff, true)),
    listColumns(node),
    !isRelation(node) && listSection("Columns that it reads", node.readings, readingItem),
    listSection("Parents", worstFirst(node.parents), (parent) => nodeItem(parent)),
    listSection("Children", worstFirst(node.children), (child) => nodeItem(child)),
    listSection("Tests", worstFirst(node.tests), (test) => nodeItem(test), 4),
    listConfig(node),
    node.code && section("Code", "", codeBlock(node.code.split(/\r?\n/), false)),
    !project.showsValues && section("Code and config", "", remark("They are left out. --show-values adds them.")),
  ];
  return { title: node.name, content: workspace(lead, graph, details), graph };
}

/** Return what to say of a column that a link names, and that the page does not know. */
function explainMissingColumn(node, name) {
  return callout("unchecked", `This page knows no column ${name} here.`, inspectCommand(node, name));
}

/** Return what a diff does to the node, or null on the page of `inspect`. */
function explainChange(node) {
  if (!project.report) return null;
  const notes = node.notes.map((note) => element("p", {}, note));
  if (!node.status) return [project.report.isFollowed && remark("The change does not reach it."), notes];
  const breakItem = ({ column, place }) => element("div.break", {}, placeLines(place), column && wayLink(column));
  const located = node.breaks.filter(({ column, place }) => column || place);
  const breaks = located.length > 0 && pagedList(located, breakItem, 3, "div");
  return callout(node.status, statusMark(node.status), notes, breaks);
}

/** Return a link that lights a column's way. */
function wayLink(column) {
  return element(
    "a.action",
    { href: linkTo(column.node, column.name) },
    `Follow ${withoutMiddle(column.name, 40)}`,
    icon("right"),
  );
}

/** Return what is not known about the node. */
function explainLimits(node) {
  if (node.otherProject) return remark("It is in another project, so only what the change touches is shown.");
  if (node.status === "removed") {
    return remark("It is no longer in the manifest, so its columns and edges are not shown.");
  }
  if (!node.isRead && isRelation(node)) {
    return [remark("Its columns were not read for this page. This lists them:"), inspectCommand(node)];
  }
  const limits = [
    node.hiddenBy && element("p", {}, `It may have more columns than are listed: ${node.hiddenBy}.`),
    node.untraced && element("p", {}, `It may read more than is shown: ${node.untraced}.`),
  ];
  return limits.some(Boolean) && callout("unchecked", limits);
}

/** Return the section that lists a node's columns, with a filter if they are many. */
function listColumns(node) {
  if (node.columns.length === 0) return null;
  const columns = node.columns.toSorted((one, other) => differs(other) - differs(one));
  const columnItem = (column) => listItem(null, columnLink(column), columnTag(column));
  const holder = element("div.compact", {}, pagedList(columns, columnItem, FEWEST_COLUMNS_TO_FILTER));

  function narrow(event) {
    const query = event.target.value.trim().toLowerCase();
    const matching = columns.filter((column) => column.name.toLowerCase().includes(query));
    if (matching.length === 0) holder.replaceChildren(remark("No known column has such a name."));
    else holder.replaceChildren(pagedList(matching, columnItem, FEWEST_COLUMNS_TO_FILTER));
  }

  const label = "Filter the columns";
  const filter = element("input.filter", { type: "text", placeholder: label, "aria-label": label, oninput: narrow });
  return section("Columns", formatNumber(columns.length), columns.length > FEWEST_COLUMNS_TO_FILTER && filter, holder);
}

/** Return the item for a column that a test or the like reads. */
function readingItem({ column, place }) {
  return listItem(icon("column"), qualifiedLink(column), columnTag(column), placeLines(place));
}

/** Return the section on the configs that the project sets, or null if the page holds none. */
function listConfig(node) {
  if (node.config.length === 0) return null;
  const pairs = node.config.map(([key, value]) => [element("dt", {}, key), element("dd", {}, value)]);
  return section("Config", "", element("dl.config", {}, pairs));
}

/** Return lines of code with their numbers, or the lines of a diff in the colour of their signs. */
function codeBlock(lines, isDiff) {
  const styles = new Map([
    ["+", "gained"],
    ["-", "dropped"],
    ["@", "hunk"],
  ]);
  const styleOf = (line) => (isDiff ? (styles.get(line[0]) ?? "") : "numbered");
  const drawn = lines.map((line) => element(`span.${styleOf(line)}`, {}, line.replaceAll("\t", "    ") || " "));
  return element("pre.code", { tabindex: 0 }, element("code", {}, drawn));
}
