"""The reports of `diff`. `formats.py` finds each by the name of its module, and calls its `render`.

What people read is worded once, in `document.py`, with the help of `grouping.py`, `rows.py` and `conclusion.py`.
`text.py`, `markdown.py` and `mermaid.py` lay that out. `json.py`, `args.py` and `selector.py` are for programs.
"""
