"""What dbt writes: reading it, and the vocabulary for its entries."""
