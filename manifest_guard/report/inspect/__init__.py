"""The reports of `inspect`, as text and as JSON. They are apart so that JSON does not import rich."""
