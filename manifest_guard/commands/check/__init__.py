"""`check`: one pass over each manifest, with every rule riding it."""
