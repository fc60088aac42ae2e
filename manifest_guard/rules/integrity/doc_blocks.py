"""The rule and the check for a doc block that no `doc()` can refer to."""

from collections.abc import Iterator

from manifest_guard.findings import Rule
from manifest_guard.manifest.entry import Entry
from manifest_guard.rules.scan import Hit, ScanContext, entry_rule

DOC_BLOCK_UNNAMED = Rule(
    "doc-block-unnamed",
    "warning",
    "A doc block has no name",
    "dbt parses a `{% docs %}` block that has no name, or a quoted name, but no `doc()` call can use it. dbt 1.7 to "
    '1.11 write the name as null, and dbt v2 then refuses the manifest. dbt 1.12 writes "None", which loads. Write `{% '
    "docs my_name %}`.",
)


@entry_rule("docs")
def check_doc_block_name(block: Entry, context: ScanContext) -> Iterator[Hit]:
    """Yield a hit if the doc block has no name."""
    name = block.raw.get("name", block.unique_id)
    if name is None and any(engine.family == "v2" for engine in context.engines):
        return  # v2 refuses the null, and that finding names the same cause.
    if name in (None, "", "None"):
        file = block.raw.get("original_file_path") or block.unique_id
        yield Hit(
            DOC_BLOCK_UNNAMED,
            f"a doc block in {file} has no name, so no doc() can reach it",
            "Name it, without quotes: {% docs my_name %}",
            block.occurrence("name", value=name),
        )
