"""The HTML page of `inspect` and `diff`: one file that opens offline.

`packing.py` turns a `ProjectMap` into the page's data, and `assembly.py` inlines that with `page.html`, `styles/` and
`scripts/`. For a `diff`, `losses.py` first adds to the map what the local manifest lacks, and `marks.py` says what the
change does to each node. In `scripts/`, start at `main.js`.
"""
