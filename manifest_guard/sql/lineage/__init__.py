"""What each column of a query is made of. Importing any module here imports sqlglot."""
