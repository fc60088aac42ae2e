"""The HTML page of `inspect` and `diff`: one file that opens offline."""
