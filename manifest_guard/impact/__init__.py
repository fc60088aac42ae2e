"""What a change does to the columns and rows of each node, what it breaks, and what could not be checked."""
