"""Traces a value in the manifest back to the characters in the project that set it. Nothing here runs Jinja.

`trace.py` is the entry point. It asks `precedence.py` and `properties.py` where a value may be set. They get files from
`workspace.py`, which has `yaml_values.py` and `code_values.py` parse them into the values of `written.py`.
"""
