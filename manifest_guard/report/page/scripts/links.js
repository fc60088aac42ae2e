// The address of each view. All of it is after the `#`, so a link works wherever the file is, and so does Back.

const OVERVIEW_LINK = "#overview";

/** Return the address of a node, or of its column of this name. */
function linkTo(node, columnName = null) {
  const fields = new URLSearchParams({ node: node.id });
  if (columnName !== null) fields.set("column", columnName);
  return `#${fields}`;
}

/** Return the address of all that a search finds. */
function linkToSearch(query) {
  return `#${new URLSearchParams({ search: query })}`;
}

/** Return what the address asks for. With none, that is what `inspect` was asked about. A part not given is null. */
function readAddress() {
  if (location.hash === "" && project.focus.length === 1) {
    return { nodeId: project.focus[0].id, columnName: project.focusColumn || null, query: null };
  }
  const fields = new URLSearchParams(location.hash.slice(1));
  return { nodeId: fields.get("node"), columnName: fields.get("column"), query: fields.get("search") };
}

/** Return the node's column of this name, or else one that differs from it only in case, or else undefined. */
function findColumn(node, name) {
  const exact = node.columns.find((column) => column.name === name);
  return exact ?? node.columns.find((column) => column.name.toLowerCase() === name.toLowerCase());
}
