"""What a team decides about `check` and `diff`: the configuration, the baseline, and which findings fail a run."""
