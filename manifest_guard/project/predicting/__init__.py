"""Working out from a project's files, without dbt, which values v1 will write in a form that v2 refuses."""
