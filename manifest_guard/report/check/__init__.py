"""The reports of `check`: a module for each format, and `words.py` for the phrases that they share."""
