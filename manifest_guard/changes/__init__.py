"""What differs between two manifests, why it differs, and what a dbt engine makes of it.

Start at `comparison.compare`. It takes a `Pair` of manifests, and `nodes.py` goes through their nodes. For each one,
`differences.py` finds what really differs, `causes/` says why, and `evidence.py` sets that beside what the engine's
own checks find. Throughout, `old` is an entry of the state and `new` is the same one in the local manifest.
"""
