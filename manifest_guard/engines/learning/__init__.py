"""Derive an engine's schema by asking a real dbt what it loads. This is `manifest-guard engines learn`.

`learn.py` runs the steps. The other modules, from the bottom up:

    real_dbt.py, v1_worker.py   start a dbt, and have it load manifests
    questions.py, oracle.py     put many questions to it in few runs
    guesses.py, candidates.py   the keys, words and objects that are worth trying
    examples.py                 find an object that a place takes
    scalars.py, shapes.py       find the schema of a place
    entry_kinds.py              find the schema of a whole manifest, with each kind of entry
    schema_file.py              write that schema as text
    mutations.py, verifying.py  test it against the dbt, on manifests that it was not made from
    differences.py              say how it differs from the nearest known schema
"""
