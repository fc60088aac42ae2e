"""`inspect --format html`: the project's nodes and columns as a page to click through."""

from manifest_guard.report.page.assembly import assemble_page
from manifest_guard.report.page.packing import MapPacker, name_project
from manifest_guard.results.project_map import ProjectMap


def render_inspect_html(project_map: ProjectMap, *, show_values: bool) -> str:
    """Return the page. Without `show_values` it holds no SQL and no config value."""
    name = name_project(project_map.metadata)
    data = MapPacker(project_map, show_values=show_values).pack(marks={})
    return assemble_page(data, title=f"{name}: manifest-guard inspect", summary=f"The models and columns of {name}.")
