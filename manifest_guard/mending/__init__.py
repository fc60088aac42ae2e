"""`fix` corrects the project; `repair` corrects a copy of the manifest."""
