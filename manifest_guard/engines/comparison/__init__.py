"""How each engine compares a node with the state, to answer `state:modified` and its sub-selectors.

`checks.py` has the terms in which a comparison is written down. `v1.py`, `v2.py` and `v2_released.py` each have a
`build_comparison`, and are imported by the name in `Engine.comparison`. They copy what dbt does, its oversights
included. What really changed in a node is worked out in `changes/`.
"""
