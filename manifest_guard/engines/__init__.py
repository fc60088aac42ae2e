"""Everything that differs between the engines that read a manifest: dbt v1, dbt v2 and Cosmos.

`catalogue.py` has one record for each engine, and `versions.py` finds the record for a name or a version. `loading/`
says whether an engine loads a manifest, `comparison/` how it compares a node with the state, and `learning/` derives
a schema from a real dbt. See docs/engines.md.
"""
