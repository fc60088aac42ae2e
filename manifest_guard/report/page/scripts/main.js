// Starts the page, and shows the view that the address asks for.

const PAGE_TITLE = document.title;
const viewHolder = document.getElementById("view");
// A wide model stays unfolded while the user tries one of its columns after another.
let unfolded = { node: null, opened: new Set() };

/** Return the view that the address asks for. */
function chooseView() {
  const { nodeId, columnName, query } = readAddress();
  if (query !== null) return viewMatches(query);
  if (nodeId === null) return project.report ? viewVerdict(project.report) : viewProject();
  const node = project.nodesById.get(nodeId);
  if (!node) return viewUnknownNode(nodeId);

  if (unfolded.node !== node) unfolded = { node, opened: new Set() };
  const column = columnName === null ? undefined : findColumn(node, columnName);
  if (column) return viewColumn(column, unfolded.opened);
  return viewNode(node, unfolded.opened, columnName);
}

/** Show the view that the address asks for, and return it. */
function showView() {
  const view = chooseView();
  viewHolder.replaceChildren(view.content);
  viewHolder.scrollTo(0, 0);
  view.graph?.start();
  document.title = view.title ? `${spellOut(view.title)} \u00b7 ${PAGE_TITLE}` : PAGE_TITLE;
  return view;
}

/** Show the next view. The keyboard's focus stays in the graph if it was there, and otherwise goes to the heading. */
function followAddress() {
  const wasInGraph = document.activeElement?.closest(".graph");
  const view = showView();
  if (wasInGraph && view.graph) view.graph.takeFocus({ preventScroll: true });
  else viewHolder.querySelector("h1").focus({ preventScroll: true });
}

/** Fill the bar with the project's name and, for a diff, the verdict, so that it shows in every view. */
function fillBar() {
  document.getElementById("project-name").textContent = spellOut(project.name);
  document.getElementById("project-facts").textContent = spellOut(project.facts.join(" \u00b7 "));
  if (!project.report) return;
  const { verdict } = project.report;
  const status = STATUS_OF_VERDICT.get(verdict);
  document
    .getElementById("home")
    .append(element(`span.mark.pill.is-${status}`, {}, icon(STATUSES.get(status).shape), verdict));
}

/** Change from light to dark, or back. Until then the page follows the system. */
function switchTheme() {
  const root = document.documentElement;
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
}

/** Let Escape put a column's light out. */
function leaveColumn(event) {
  if (event.key !== "Escape" || event.target instanceof HTMLInputElement) return;
  const { nodeId, columnName } = readAddress();
  if (columnName !== null && project.nodesById.has(nodeId)) location.hash = linkTo(project.nodesById.get(nodeId));
}

fillBar();
startSearchBox();
showView();
addEventListener("hashchange", followAddress);
document.addEventListener("keydown", leaveColumn);
document.getElementById("theme").addEventListener("click", switchTheme);
