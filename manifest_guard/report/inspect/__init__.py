"""The reports of `inspect`, as text, JSON and HTML. They are apart so that only the text imports rich."""
