"""The rules: every kind of trouble that manifest-guard reports, and much of the code that finds it.

- A `Rule` (see `findings.py`) is a value with an id, a default severity, and the text that `explain` prints. It holds
  no logic. Rules come in families, and each family declares its own in one module, or in the `__init__.py` of one
  package. `registry.py` lists the families.
- A `Finding` is one cause of trouble, made by `rule.finding(message, help, ...)`. Its `occurrences` are the places in
  the manifest that the cause reaches. Reporters print findings, and the configuration can change their severity.
- A `Scan` (see `scan.py`) finds trouble inside a manifest. The file is read once, in batches of entries. Each scan is
  fed every batch, keeps the little that it needs, and gives its findings at the end. A rule that needs only one entry
  at a time is an `@entry_rule` function instead: `integrity/doc_blocks.py` is the smallest example.

What lies outside a manifest's entries, such as dbt's flags or the age of the state, is checked by plain functions. A
`check_...` function yields the findings that apply, if any. A `report_...` function words a finding for its caller.

Some families, such as `changes.py` and `fetch.py`, only declare their rules. Their findings are made in `commands/`.
"""
