"""What a change does to columns and rows, what it breaks, and whom it reaches."""
