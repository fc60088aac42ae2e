// The views of the whole project: where `inspect` opens, what a search finds, and an address that leads nowhere.

/** Return the view on which `inspect` opens: the nodes that it was asked about, or else the whole project. */
function viewProject() {
  if (project.focus.length > 1 && location.hash === "") return viewSelection(project.focus);
  const relations = project.nodes.filter(isRelation);
  const byName = relations.toSorted((one, other) => (one.name < other.name ? -1 : 1));
  const cards = [
    listMostRead(relations),
    listUnused(relations),
    listHidden(relations),
    listUntraced(),
    listSection(
      "Exposures",
      project.nodes.filter((node) => node.kind === "exposure"),
      exposureItem,
    ),
    listSection("Models, sources, seeds and snapshots", byName, (node) => nodeItem(node)),
  ];
  const content = element(
    "div.sheet",
    {},
    viewTitle("h1", project.name),
    element(
      "p.intro",
      {},
      "Search, or open a model. Then choose a column, to see where it comes from and what it reaches.",
    ),
    countKinds(relations),
    element("div.cards", {}, cards),
  );
  return { title: "", content, graph: null };
}

/** Return the counts of each kind of node, and of the known columns. */
function countKinds(relations) {
  const byKind = groupBy(project.nodes, (node) => (node.isTest ? "test" : node.kind));
  const counts = ["model", "source", "seed", "snapshot", "test", "exposure"].map((kind) => [
    kind,
    byKind.get(kind)?.length,
  ]);
  counts.splice(1, 0, ["known column", relations.reduce((total, node) => total + node.columns.length, 0)]);
  const tile = ([noun, count]) =>
    element("li", {}, element("strong", {}, formatNumber(count)), " ", inflect(count, noun));
  return element("ul.tiles", {}, counts.filter(([, count]) => count).map(tile));
}

/** Return the card of the nodes that have most children. */
function listMostRead(relations) {
  const read = relations.filter((node) => node.children.length > 0);
  if (read.length === 0) return null;
  read.sort((one, other) => other.children.length - one.children.length);
  const readItem = (node) => listItem(kindIcon(node), nodeLink(node), countNoun(node.children.length, "reader"));
  return section("Most read", "", remark("These have the most direct children."), pagedList(read, readItem));
}

/** Return the card of the columns that can be dropped, by model. */
function listUnused(relations) {
  const unused = relations.flatMap((node) => node.columns.filter((column) => column.isUnused));
  if (unused.length === 0) return null;
  const byNode = [...groupBy(unused, (column) => column.node)].sort((one, other) => other[1].length - one[1].length);
  const unusedItem = ([node, columns]) =>
    listItem(kindIcon(node), nodeLink(node), countNoun(columns.length, "column"), linkRun(columns, columnLink));
  const meaning = remark("Their model has children, and nothing in this project reads them.");
  return section("Unused columns", formatNumber(unused.length), meaning, pagedList(byNode, unusedItem, 4));
}

/** Return the card of the nodes whose columns are not all known. Sources come last, since that is usual for them. */
function listHidden(relations) {
  const hidden = relations.filter((node) => node.hiddenBy);
  hidden.sort((one, other) => (one.kind === "source") - (other.kind === "source"));
  return listSection("May have more columns", hidden, (node) => nodeItem(node, remark(node.hiddenBy)), 5);
}

/** Return the card of the nodes that may read more than the page shows. */
function listUntraced() {
  const untraced = project.nodes.filter((node) => node.untraced && node.kind !== "exposure");
  untraced.sort((one, other) => one.isTest - other.isTest);
  return listSection("May read more than is shown", untraced, (node) => nodeItem(node, remark(node.untraced)), 5);
}

/** Return the item for an exposure, which ends with its owner. */
function exposureItem(node) {
  return listItem(kindIcon(node), nodeLink(node), withoutMiddle(node.owner, 30));
}

/** Return the view of several nodes that `inspect` was asked about. */
function viewSelection(nodes) {
  const boxed = nodes.flatMap((node) => (node.isTest && node.parents.length > 0 ? [] : [node]));
  const centres = boxed.length > 0 ? boxed : [...new Set(nodes.flatMap((node) => node.parents))];
  const graph = new Graph({ centres, way: null, sides: ["parents", "children"] });
  const lead = [
    viewTitle("h1", `${countNodes(nodes)} selected`),
    element("a.action", { href: OVERVIEW_LINK }, "The whole project", icon("right")),
  ];
  const details = listSection("Selected", nodes, (node) => nodeItem(node), 30);
  return { title: "", content: workspace(lead, graph, details), graph };
}

/** Return the view of all that a search finds. */
function viewMatches(query) {
  const matches = search(query);
  const title = `${countNoun(matches.length, "match")} for ${query}`;
  return {
    title,
    content: element("div.sheet.narrow", {}, viewTitle("h1", title), pagedList(matches, matchItem, 50)),
    graph: null,
  };
}

/** Return the view for a link to a node that is not in this page, with any whose name is like it. */
function viewUnknownNode(nodeId) {
  const alike = search(nodeId.split(".").at(-1));
  const content = element(
    "div.sheet.narrow",
    {},
    viewTitle("h1", "Not in this page"),
    element("p.intro", {}, `The link is to ${nodeId}. It may have been made for another version of the project.`),
    listSection("Names like it", alike, matchItem),
    element("a.action", { href: OVERVIEW_LINK }, "The overview", icon("right")),
  );
  return { title: "Not in this page", content, graph: null };
}
