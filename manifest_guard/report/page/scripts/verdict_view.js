// The view on which `diff` opens: the verdict, the breaks and the rest of the report, beside a graph of the change.
//
// Its words are those that `report/diff/html.py` packed.

const STATUS_OF_VERDICT = new Map([
  ["breaks", "broken"],
  ["unproved", "unchecked"],
  ["changes", "changed"],
  ["same", "same"],
]);
const STATUS_OF_SEVERITY = new Map([
  ["error", "broken"],
  ["warning", "unchecked"],
  ["note", "reached"],
]);

/** Return the view of the report. */
function viewVerdict(report) {
  const marked = worstFirst(project.nodes.filter((node) => node.status));
  const lead = [
    drawVerdict(report),
    report.findings.length > 0 && pagedList(report.findings, findingCard, 5, "div.findings"),
  ];
  const details = [
    listSection(report.doubtsHeading, report.doubts, doubtItem),
    report.tables.map(drawTable),
    listSection("What can differ where people look", report.marts, martItem),
    report.groups.map((sentence) => element("section", {}, element("p", {}, drawSentence(sentence)))),
    marked.length > 0 && section("Each node that the change touches", "", listByStatus(marked)),
    report.sections.map(drawPlainSection),
    report.notes.length > 0 && section("Notes", "", pagedList(report.notes, findingCard, 4, "div.findings")),
    drawClosing(report),
  ];
  const centres = chooseCentres(marked);
  if (centres.length === 0) return { title: "", content: element("div.sheet.narrow", {}, lead, details), graph: null };
  const graph = new Graph({ centres, way: null, sides: ["children"] });
  return { title: "", content: workspace(lead, graph, details, "wide-panel"), graph };
}

/** Return the nodes from which to draw the change: each break with its way from the loss, and then the edits. */
function chooseCentres(marked) {
  const centres = [];
  for (const node of marked.filter((each) => each.status === "broken")) {
    const columns = node.breaks.map((fault) => fault.column).filter(Boolean);
    const lostWay = findReachable(columns, (column) => column.inputs.filter(isLost)).map((column) => column.node);
    // Of a long way, the start and the end are the most telling.
    centres.push(...lostWay.slice(-1), ...lostWay.slice(0, 3), ...node.breaks.map((fault) => fault.parent), node);
  }
  // A removed node comes last, since it has no edges to show.
  const edited = marked.filter((node) => node.isEdited);
  centres.push(...edited.toSorted((one, other) => (one.status === "removed") - (other.status === "removed")));
  const chosen = [...new Set(centres)].filter((node) => !node.isTest);
  if (chosen.length > 0) return chosen;
  return marked.filter((node) => !node.isTest); // A doubt needs no edit: it may come from a var or the target.
}

/** Return the verdict, with whether the check passes where that does not go without saying. */
function drawVerdict({ verdict, title, result, sentences }) {
  const status = STATUS_OF_VERDICT.get(verdict);
  const heading = element("div.verdict-line", {}, viewTitle("h1", title), result && element("span.result", {}, result));
  const rest = element(
    "p",
    {},
    sentences.map((sentence) => [drawSentence(sentence), " "]),
  );
  const shape = icon(STATUSES.get(status).shape);
  return element(`div.verdict.is-${status}`, {}, shape, element("div", {}, heading, rest));
}

/** Return the prose of a packed sentence, with each name in it as code. */
function drawSentence(parts) {
  return parts.map((part) => (typeof part === "string" ? part : element("code.span", {}, part.code)));
}

/** Return the item for a mart, an exposure or the like, with what can differ in it. */
function martItem(mart) {
  const [node] = nodesAt(mart.nodes);
  const differences = mart.differences.map((phrase) => element("p", {}, drawSentence(phrase)));
  if (!node) return listItem(icon("other"), element("span.name", {}, mart.name), mart.remark, differences);
  return listItem(kindIcon(node), nodeLink(node), mart.remark, differences);
}

/** Return the nodes at these positions. */
function nodesAt(positions) {
  return positions.map((position) => project.nodes[position]);
}

/** Return the card of a finding, with its line, its nodes, and a link to the column at fault. */
function findingCard(finding) {
  const column = unpackColumn(project, finding.column);
  const nodes = nodesAt(finding.nodes);
  return element(
    `article.finding.is-${STATUS_OF_SEVERITY.get(finding.severity)}`,
    {},
    element("p.rule", {}, element("strong", {}, finding.severity), " ", finding.rule),
    element("h2", {}, drawSentence(finding.message)),
    placeLines(unpackPlace(project, finding.place)),
    nodes.length > 0 &&
      element(
        "div.compact",
        {},
        pagedList(nodes, (node) => nodeItem(node), 4),
      ),
    finding.details.map((sentence) => remark(drawSentence(sentence))),
    finding.command && [remark(`${finding.leadIn}:`), commandBox(finding.command)],
    column && wayLink(column),
  );
}

/** Return the item for the nodes that could not be checked for one reason. */
function doubtItem(doubt) {
  const names = linkRun([...nodesAt(doubt.nodes).map(nodeLink), ...doubt.otherNames], (name) => name);
  const body = element("div.item-body", {}, names, element("p", {}, drawSentence(doubt.reason)), remark(doubt.advice));
  return element("li.item", {}, icon("unchecked"), body);
}

/** Return the section for one table of changes. */
function drawTable(table) {
  return section(
    table.heading,
    "",
    pagedList(table.rows, changeItem, 12),
    table.remedies.map((remedy) => remark(remedy)),
  );
}

/** Return the item for one row of changes. */
function changeItem(row) {
  const nodes = nodesAt(row.nodes);
  const what = element("p", {}, drawSentence(row.what), row.remarks && element("span.quiet", {}, ` (${row.remarks})`));
  if (nodes.length === 1 && !row.namesSource) return nodeItem(nodes[0], what);
  if (nodes.length > 1 && !row.namesSource) {
    return element("li.item", {}, icon("other"), element("div.item-body", {}, linkRun(nodes, nodeLink), what));
  }
  return listItem(icon("other"), element("strong", {}, row.subject), "", what, linkRun(nodes, nodeLink));
}

/** Return a list for each status, folded away under its mark and its count. */
function listByStatus(marked) {
  return [...groupBy(marked, (node) => node.status)].map(([status, nodes]) => {
    const kinds = [nodes.filter((node) => !node.isTest), nodes.filter((node) => node.isTest)];
    const counts = kinds
      .filter((each) => each.length > 0)
      .map(countNodes)
      .join(", ");
    const summary = element("summary", {}, statusMark(status), element("span.quiet", {}, counts));
    return element(
      "details.compact",
      {},
      summary,
      pagedList(kinds.flat(), (node) => nodeItem(node), 20),
    );
  });
}

/** Return a section of the report about which the page knows nothing more than its words. */
function drawPlainSection({ title, sentences, listing }) {
  const plainItem = ([name, words]) =>
    element("li.item", {}, element("div.item-body", {}, element("span.name", {}, name), remark(words)));
  const content = [
    sentences.map((sentence) => element("p", {}, sentence)),
    listing.length > 0 && pagedList(listing, plainItem),
  ];
  return title ? section(title, "", content) : element("section", {}, content);
}

/** Return the section on what dbt selects and what to run, or null if there is nothing to say. */
function drawClosing({ closing, commands }) {
  if (closing.length + commands.length === 0) return null;
  return section(
    "The run",
    "",
    closing.map((sentence) => element("p", {}, drawSentence(sentence))),
    commands.map(({ occasion, text }) => [remark(`${occasion}:`), commandBox(text)]),
  );
}
