"""dbt's selection language as each engine reads it, and the way back from a set of nodes to arguments."""
