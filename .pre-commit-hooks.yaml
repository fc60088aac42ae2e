- id: manifest-guard
  name: manifest-guard
  description: Check that each dbt engine will load the project's manifest.json.
  entry: manifest-guard check
  language: python
  # The manifest is checked as a whole, whichever project file changed.
  pass_filenames: false
  files: (\.(sql|py|ya?ml|md|csv|toml)|manifest-guard-baseline\.json)$
  # pre-commit hides the output of a hook that passes, and with it the warning that the manifest is stale.
  verbose: true
