"""What dbt writes: reading a manifest, and the vocabulary for its entries.

`reading/` streams a file as batches, and `entry.py` reads one entry safely. `index.py` keeps a whole manifest at hand.
`macros.py`, `configs.py` and `graph.py` answer questions about macros, configs and edges, and `jinja.py` and `calls.py`
read a model's code as text.
"""
