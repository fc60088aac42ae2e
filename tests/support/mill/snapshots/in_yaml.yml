snapshots:
  - name: yaml_history
    relation: ref('sacks')
    config: {unique_key: id, strategy: check, check_cols: all, static_analysis: off}  # here
