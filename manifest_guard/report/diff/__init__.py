"""The reports of `diff`. `formats.py` finds each by the name of its module, and calls its `render`.

What people read is worded once, in `document.py`, with the help of `grouping.py`, `rows.py` and `conclusion.py`.
`text.py`, `markdown.py`, `mermaid.py` and `html.py` lay that out. `json.py`, `args.py` and `selector.py` are for
programs.

The comment adds what `headline.py`, `rosters.py` and `marts.py` word. `markup.py` escapes it, `links.py` finds the
addresses of its names, and `flowchart.py` writes its diagram.
"""
