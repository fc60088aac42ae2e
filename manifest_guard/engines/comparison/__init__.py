"""How each engine compares a node with the state."""
