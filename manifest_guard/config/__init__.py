"""What a team decides about `check` and `diff`: the configuration, the baseline, and which findings fail a run.

Start at `targets.py`, which finds each project and its `Settings`. `policy.py` then applies them to findings.
"""
