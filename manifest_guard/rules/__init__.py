"""One module per family of rules. `registry` lists them."""
