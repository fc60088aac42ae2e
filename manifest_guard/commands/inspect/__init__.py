"""`inspect`: what a manifest holds, gathered on the same single pass that says who loads it."""
