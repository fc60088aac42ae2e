"""`repair`: a corrected copy of a manifest."""
