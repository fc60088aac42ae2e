"""A team's say over `check` and `diff`: the configuration, the baseline, and what fails the run."""
