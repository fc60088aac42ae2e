name: manifest-guard
description: Check that each dbt engine will load a manifest.json, or explain what state:modified will select.
branding:
  icon: shield
  color: orange

inputs:
  command:
    description: check or diff.
    default: check
  manifest:
    description: The manifest, or its folder. By default, the project's target path.
  project-dir:
    description: The dbt project, if it is in a subfolder.
  engines:
    description: The engines that read the manifest, separated by spaces, commas or lines. diff takes one.
  state:
    description: The state, as a folder or any source that `manifest-guard fetch` takes.
  strict:
    description: Set to true to fail on warnings too.
  fail-on:
    description: For diff, breaking or modified.
  sarif-file:
    description: Also write a SARIF report here, for upload to code scanning.
  args:
    description: More options, separated by spaces or lines. No shell reads them, so quotes have no effect.
  extras:
    description: Extras to install, such as s3 for a state in S3.

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    # In an environment of its own, so that the job's Python and dbt stay as they are.
    - id: install
      name: Install manifest-guard
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/manifest-guard"
        scripts="$RUNNER_TEMP/manifest-guard/bin"
        [[ -d $scripts ]] || scripts="$RUNNER_TEMP/manifest-guard/Scripts"
        "$scripts/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
        echo "program=$scripts/manifest-guard" >> "$GITHUB_OUTPUT"

    # Inputs reach the script as variables, never as part of its text.
    - name: Run manifest-guard
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.program }}
        COMMAND: ${{ inputs.command }}
        MANIFEST: ${{ inputs.manifest }}
        PROJECT_DIR: ${{ inputs.project-dir }}
        ENGINES: ${{ inputs.engines }}
        STATE: ${{ inputs.state }}
        STRICT: ${{ inputs.strict }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        text="$RUNNER_TEMP/manifest-guard.txt"
        : > "$text"
        options=(--format=github "--report=text=$text")
        for engine in ${ENGINES//,/ }; do options+=("--engine=$engine"); done
        for word in $ARGS; do options+=("$word"); done
        [[ $STRICT != true ]] || options+=(--strict)
        status=0
        "$PROGRAM" "$COMMAND" "${options[@]}" \
          ${PROJECT_DIR:+"--project-dir=$PROJECT_DIR"} \
          ${STATE:+"--state=$STATE"} \
          ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          ${SARIF_FILE:+"--report=sarif=$SARIF_FILE"} \
          -- ${MANIFEST:+"$MANIFEST"} || status=$?
        cat "$text"
        exit "$status"
