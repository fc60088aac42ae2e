// Finds nodes and columns by name.

/** @typedef {{node: Node, column: ?Column}} Match */

const NO_MATCH = Infinity;
let searchIndex = null; // It is made at the first search, so that the page opens sooner.

/** Return each node with its names in lower case. Of equal matches the most read comes first, so they are so sorted. */
function buildSearchIndex() {
  const nodes = project.nodes.toSorted((one, other) => other.children.length - one.children.length);
  return nodes.map((node) => ({
    node,
    name: node.name.toLowerCase(),
    columnNames: node.columns.map((column) => column.name.toLowerCase()),
  }));
}

/** Return how well a name matches a term: 0 if it is the term, 1 if it starts with it, and 2 if it holds it. */
function rankName(name, term) {
  const position = name.indexOf(term);
  if (position < 0) return NO_MATCH;
  if (position > 0) return 2;
  return name.length === term.length ? 0 : 1;
}

/** Return how well a name matches a query, as `rankName` does, or 3 if it only holds each of the terms. */
function rankWhole(name, query, terms) {
  const rank = rankName(name, query);
  if (rank === NO_MATCH && terms.length > 1 && terms.every((term) => name.includes(term))) return 3;
  return rank;
}

/** Return the matches, the best first. "orders.amount" and "orders amount" both find that column of that node. */
function search(typed) {
  searchIndex ??= buildSearchIndex();
  const query = typed.trim().toLowerCase();
  const terms = query.split(/[\s.]+/).filter(Boolean);
  if (query === "") return [];

  const nodeMatches = [[], [], [], []];
  const columnMatches = [[], [], [], []];
  const testMatches = [];
  for (const { node, name, columnNames } of searchIndex) {
    const rank = node.id === typed.trim() ? 0 : rankWhole(name, query, terms);
    if (rank !== NO_MATCH && node.isTest) testMatches.push({ node, column: null });
    else if (rank !== NO_MATCH) nodeMatches[rank].push({ node, column: null });

    let ownerRank = NO_MATCH;
    if (terms.length > 1) ownerRank = rankWhole(name, terms.slice(0, -1).join("."), terms.slice(0, -1));
    columnNames.forEach((columnName, position) => {
      let columnRank = rankWhole(columnName, query, terms);
      if (ownerRank !== NO_MATCH) {
        columnRank = Math.min(columnRank, Math.max(ownerRank, rankName(columnName, terms.at(-1))));
      }
      if (columnRank !== NO_MATCH) columnMatches[columnRank].push({ node, column: node.columns[position] });
    });
  }
  // A node whose name holds the query is likelier to be meant than the hundredth column of exactly that name.
  const [exactNodes, ...otherNodes] = nodeMatches;
  const [exactColumns, ...otherColumns] = columnMatches;
  const [firstColumns, laterColumns] = [exactColumns.slice(0, 5), exactColumns.slice(5)];
  return exactNodes.concat(firstColumns, ...otherNodes, laterColumns, ...otherColumns, testMatches);
}

/** Return the item of a list for a match. */
function matchItem({ node, column }) {
  if (!column) return nodeItem(node);
  return listItem(icon("column"), qualifiedLink(column), differs(column) ? statusMark(column.status) : "column");
}
