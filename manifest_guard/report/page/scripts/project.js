// Unpacks the data that `packing.py` wrote, and links it both ways. The fields are those of `results/project_map.py`.

/**
 * @typedef {object} Node A model, source, test or the like. It also has the fields that `_pack_node` lists.
 * @property {string} name
 * @property {string} kind Such as "model" or "semantic model".
 * @property {Node[]} parents
 * @property {Node[]} children Without the tests, which are in `tests`.
 * @property {Column[]} columns
 * @property {Reading[]} readings What it names in its parents.
 * @property {string} status What a diff does to it: a key of `STATUSES`, or "".
 * @property {{parent: Node, column: ?Column, place: ?Place}[]} breaks
 *
 * @typedef {object} Column
 * @property {Node} node
 * @property {string} name
 * @property {Column[]} inputs The parents' columns whose values go into it.
 * @property {Column[]} outputs The children's columns that it goes into.
 * @property {Reading[]} readings The places that name it.
 * @property {string} status
 *
 * @typedef {{node: Node, column: Column, steps: string, place: ?Place}} Reading `steps` is such as "a filter".
 * @typedef {{file: string, line: number, excerpt: ?string, start: number, length: number}} Place
 */

const STARRED = 1;
const UNUSED = 2;

/** Return the project, with its nodes linked to each other. */
function unpackProject(data) {
  const nodes = data.nodes.map((packed) => unpackNode(packed, data.texts));
  const project = { ...data, nodes, nodesById: new Map(nodes.map((node) => [node.id, node])) };
  nodes.forEach((node, position) => linkNode(project, node, data.nodes[position]));
  project.focus = data.focus.map((position) => nodes[position]);
  return project;
}

/** Return a node with its columns, and no links yet. */
function unpackNode(packed, texts) {
  const mark = packed.mark ?? {};
  const uniqueId = mark.project ? packed.id.slice(0, -`@${mark.project}`.length) : packed.id;
  const [type, packageName, ...nameParts] = uniqueId.split(".");
  // dbt ends the id of a generic test with a hash of its arguments.
  if (type === "test" && nameParts.length > 1 && /^[0-9a-f]{10}$/.test(nameParts.at(-1))) nameParts.pop();
  const node = {
    id: packed.id,
    name: nameParts.join(".") || uniqueId,
    kind: type.replaceAll("_", " "),
    packageName,
    isTest: type === "test" || type === "unit_test",
    file: packed.file ?? "",
    materialized: packed.materialized ?? "",
    isPublic: packed.isPublic ?? false,
    owner: packed.owner ?? "",
    isRead: packed.isRead ?? false,
    hiddenBy: packed.hiddenBy ?? "",
    untraced: packed.untraced ?? "",
    code: packed.code ?? "",
    config: packed.config ?? [],
    status: mark.status ?? "",
    isEdited: mark.isEdited ?? false,
    notes: mark.notes ?? [],
    otherProject: mark.project ?? "",
    codeDiff: mark.codeDiff ?? [],
    parents: [],
    children: [],
    tests: [],
    columns: [],
    readings: [],
    breaks: [],
  };
  node.columns = (packed.columns ?? []).map((fields) => ({
    node,
    name: texts[fields[0]],
    evidence: texts[fields[1]],
    isStarred: Boolean(fields[2] & STARRED),
    isUnused: Boolean(fields[2] & UNUSED),
    status: mark.keepsOtherColumns && texts[fields[1]] !== "missing" ? "same" : "",
    note: "",
    inputs: [],
    outputs: [],
    readings: [],
  }));
  for (const [position, status, note] of mark.columns ?? []) Object.assign(node.columns[position], { status, note });
  return node;
}

/** Link a node to its parents and their columns, and those back to it. */
function linkNode(project, node, packed) {
  for (const position of packed.parents ?? []) {
    const parent = project.nodes[position];
    node.parents.push(parent);
    if (node.isTest) parent.tests.push(node);
    else parent.children.push(node);
  }
  node.columns.forEach((column, position) => {
    const fields = packed.columns[position];
    for (let at = 3; at < fields.length; at += 2) {
      const input = project.nodes[fields[at]].columns[fields[at + 1]];
      column.inputs.push(input);
      input.outputs.push(column);
    }
  });
  for (const fields of packed.readings ?? []) {
    const column = unpackColumn(project, fields);
    const reading = { node, column, steps: project.texts[fields[2]], place: unpackPlace(project, fields.slice(3)) };
    node.readings.push(reading);
    column.readings.push(reading);
  }
  for (const { parent, column, place } of packed.mark?.breaks ?? []) {
    node.breaks.push({
      parent: project.nodes[parent],
      column: unpackColumn(project, column),
      place: unpackPlace(project, place),
    });
  }
}

/** Return the column at a pair of positions, or null if there is no pair. */
function unpackColumn(project, positions) {
  if (!positions) return null;
  return project.nodes[positions[0]].columns[positions[1]];
}

/** Return a place in a file, or null if it is not known. */
function unpackPlace(project, fields) {
  if (fields.length === 0) return null;
  const [file, line, excerpt, start, length] = fields;
  return { file: project.texts[file], line, excerpt: project.texts[excerpt] ?? null, start, length };
}

/** Return true for a column that a diff shows though its node does not have it. */
function isLost(column) {
  return column.status === "removed" || column.status === "absent";
}

/** Return true for a column that a diff adds, removes or alters. */
function differs(column) {
  return column.status !== "" && column.status !== "same";
}

/** Return true if the node breaks on this column. */
function breaksOn(node, column) {
  return node.breaks.some((fault) => fault.column === column);
}

/** Return true for a node that is a table or a view, and so has columns. */
function isRelation(node) {
  return ["model", "source", "seed", "snapshot"].includes(node.kind);
}

const project = unpackProject(JSON.parse(document.getElementById("data").textContent));
