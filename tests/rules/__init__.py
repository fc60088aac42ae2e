"""Tests of the rules. The failing and the passing example of each rule are in `tests/rule_examples/`."""
