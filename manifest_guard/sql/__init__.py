"""Reading a model's SQL with no catalog: `templates` turns Jinja into SQL text, `lineage` traces its columns."""
