- id: manifest-guard
  name: manifest-guard
  description: Check that each dbt version can load the manifest.json in the project's target path. Run `dbt parse` first.
  entry: manifest-guard check
  language: python
  # The manifest is checked as a whole, whichever project file changed.
  pass_filenames: false
  files: (\.(sql|py|ya?ml|md|csv|toml)|manifest-guard-baseline\.json)$
  # pre-commit hides the output of a hook that passes, and with it the warning that the manifest is stale.
  verbose: true
- id: manifest-guard-project
  name: manifest-guard-project
  description: Stop a commit with a value that dbt v1 will write in a form that dbt v2 refuses. It needs no manifest and no dbt.
  entry: manifest-guard check --project-only
  language: python
  # Any file can override or disable what another sets, so the project is checked as a whole.
  pass_filenames: false
  files: \.(sql|py|ya?ml|md|csv|toml|dbtignore)$
  verbose: true
- id: manifest-guard-diff
  name: manifest-guard-diff
  description: Stop a push that breaks a downstream model or test. It runs your own dbt to parse your branch and its base.
  entry: manifest-guard diff --fail-on breaking
  args: [--base, origin/HEAD]
  language: python
  stages: [pre-push]
  pass_filenames: false
  files: \.(sql|py|ya?ml|md|csv)$
  verbose: true
