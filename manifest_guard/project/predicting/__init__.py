"""Works out from a project's files, without dbt, which values v1 will write in a form that v2 refuses.

`inventory.py` lists the files, and `screening.py` looks through them quickly for suspect values. Only if there are any
does `resources.py` list the project's resources, so that `entries.py` can say which of them end up with such a value.
`refusals.py` judges each single value.
"""
