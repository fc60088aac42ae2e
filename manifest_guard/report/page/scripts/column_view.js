// The view of one column: its lit way, and beside that the lines that read it.

/** @typedef {{title: string, content: HTMLElement, graph: ?Graph}} View */

/** Return the view of a column. `opened` is as for a `Graph`. */
function viewColumn(column, opened) {
  const { node } = column;
  const way = traceColumn(column);
  const graph = new Graph({ centres: [node], way, sides: ["parents", "children"] }, opened);
  const lead = [
    element("p.eyebrow", {}, icon("column"), element("span", {}, "Column of ", nodeLink(node))),
    viewTitle("h1.name", breakable(column.name)),
    element("div.summary", {}, statusMark(column.status), summariseWay(way)),
    explainColumn(column),
  ];
  const details = [
    listReaders(way),
    listSection("From", way.upstream, (input) => sourceItem(input, way)),
    listReach(way),
    listBlindSpots(way),
    offerFullAnswer(column),
  ];
  return { title: `${node.name}.${column.name}`, content: workspace(lead, graph, details), graph };
}

/** Return sentences that count the readers of a column and what it reaches. They never say that there are none. */
function summariseWay({ readers, downstream }) {
  const sentences = [];
  const readingNodes = [...new Set(readers.map((reading) => reading.node))];
  const kinds = [readingNodes.filter((node) => !node.isTest), readingNodes.filter((node) => node.isTest)];
  const counts = kinds.filter((nodes) => nodes.length > 0).map(countNodes);
  if (counts.length > 0) sentences.push(`Read by ${counts.join(" and ")}.`);
  if (downstream.length > 0) sentences.push(`Reaches ${countColumns(downstream)}.`);
  return sentences.map((sentence) => element("p", {}, sentence));
}

/** Return a phrase such as "9 columns in 5 models". */
function countColumns(columns) {
  return `${countNoun(columns.length, "column")} in ${countNodes([...new Set(columns.map((column) => column.node))])}`;
}

/** Return what is to be said of the column itself: what a diff does to it, how it is known, and if it is unused. */
function explainColumn(column) {
  const { node } = column;
  const said = [];
  if (column.status === "absent") said.push(callout("broken", `${node.name} has no such column, though it is read.`));
  if (column.note) said.push(callout(column.status, column.note));
  if (isLost(column)) return said;

  if (!column.status && node.status) said.push(remark(`${node.name} is marked `, statusMark(node.status)));
  if (column.isUnused) {
    said.push(callout("unused", element("strong", {}, "Unused. "), "Nothing in this project reads it."));
  }
  if (EVIDENCE.has(column.evidence)) said.push(remark(EVIDENCE.get(column.evidence).sentence));
  if (node.untraced) said.push(callout("unchecked", `It may come from more than is shown: ${node.untraced}.`));
  return said;
}

/** Return the section on who names the column. What breaks comes first, and tests last. */
function listReaders(way) {
  const rank = ({ node, column }) => (breaksOn(node, column) ? 0 : 2) + (node.isTest ? 1 : 0);
  const readers = way.readers.toSorted((one, other) => rank(one) - rank(other));
  if (readers.length > 0) return listSection("Read by", readers, (reading) => readerItem(reading, way));
  if (way.column.isUnused) return null;
  if (isLost(way.column)) return section("Read by", "", remark("No break was found on it."));
  return section("Read by", "", remark("No line that names it was found. That does not prove that it can be dropped."));
}

/** Return the item for one reading: who reads, what for, and the line. */
function readerItem({ node, column, steps, place }, way) {
  const outputs = column.outputs.filter((output) => output.node === node && !output.isStarred);
  const uses = [];
  if (outputs.length > 0) uses.push(["as ", joinLinks(outputs)]);
  if (steps && !node.isTest) uses.push(`in ${steps}`);
  if (column !== way.column) uses.push(["through the * of ", nodeLink(column.node)]);
  const words = uses.map((use, position) => [position > 0 && "; ", use]);
  // A reading that breaks may have been found at another line than the first that names the column.
  const fault = node.breaks.find((each) => each.column === column);
  return nodeItem(node, uses.length > 0 && remark(words), placeLines(fault?.place ?? place));
}

/** Return links to the first few columns, with commas between them and a count of the rest. */
function joinLinks(columns) {
  const links = columns.slice(0, 4).map((column, position) => [position > 0 && ", ", columnLink(column)]);
  return [links, columns.length > 4 && ` and ${formatNumber(columns.length - 4)} more`];
}

/** Return the item for a column upstream, with the line that takes it one step nearer. */
function sourceItem(input, way) {
  const takers = new Set(input.outputs.filter((output) => way.lit.has(output)).map((output) => output.node));
  const reading = input.readings.find((each) => takers.has(each.node));
  const end = differs(input) ? statusMark(input.status) : describeKind(input.node);
  const doubt = input.node.untraced && remark(`It may come from more: ${input.node.untraced}.`);
  return listItem(kindIcon(input.node), qualifiedLink(input), end, placeLines(reading?.place), doubt);
}

/** Return the section on the nodes downstream that hold the column's values, or whose rows it decides. */
function listReach(way) {
  const columnsIn = groupBy(way.downstream, (column) => column.node);
  const readingsIn = groupBy(way.readings, (reading) => reading.node);
  const readers = new Set(way.readers);
  const deciding = way.readings.filter((reading) => reading.steps).map((reading) => reading.node);
  const laterReaders = way.readings.filter((reading) => !readers.has(reading)).map((reading) => reading.node);
  const reached = [...new Set([...columnsIn.keys(), ...deciding, ...laterReaders])].filter((node) => !node.isTest);

  function reachedItem(node) {
    const readings = readingsIn.get(node) ?? [];
    const steps = [...new Set(readings.map((reading) => reading.steps).filter(Boolean))];
    return nodeItem(
      node,
      columnsIn.has(node) && linkRun(columnsIn.get(node), columnLink),
      steps.length > 0 && remark(`It decides the rows, in ${steps.join("; in ")}.`),
      placeLines(readings.find((reading) => !readers.has(reading))?.place), // The others are under "Read by".
    );
  }

  const reach = listSection("Reaches", reached, reachedItem);
  const below = findReachable(deciding, (node) => node.children).slice(new Set(deciding).size);
  return [reach, listSection("Below the rows that it decides", exposuresFirst(below), (node) => nodeItem(node), 4)];
}

/** Return the nodes with the exposures first, and otherwise in their order. */
function exposuresFirst(nodes) {
  return nodes.toSorted((one, other) => (other.kind === "exposure") - (one.kind === "exposure"));
}

/** Return the section on who may read the column's values unseen. */
function listBlindSpots(way) {
  const readers = new Set(way.readers.map((reading) => reading.node));
  const unseen = exposuresFirst([...way.blindSpots.keys()].filter((node) => !readers.has(node)));
  const explain = (node) => remark(`Not known: ${explainBlindSpot(node)}.`, node.owner && ` Owner: ${node.owner}.`);
  return listSection("May read it", unseen, (node) => nodeItem(node, explain(node)), 4);
}

/** Return the section with the command that says whether the column can be dropped. */
function offerFullAnswer(column) {
  if (isLost(column) || column.node.otherProject) return null;
  return section(
    "Can it be dropped?",
    "",
    remark("This gives the full answer, which also counts contracts, configs, unit tests and unions."),
    inspectCommand(column.node, column.name),
  );
}
