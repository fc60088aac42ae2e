name: manifest-guard
description: Check that each dbt version can load your manifest.json, and find out what a change breaks and what to build.
branding:
  icon: shield
  color: orange

inputs:
  command:
    description: The command to run, which is check, diff or fetch.
    default: check
  manifest:
    description: The manifest to check, or its folder. The default is the manifest in the project's target path.
  project-dir:
    description: The folder that holds dbt_project.yml, if that is not the repository's root.
  engines:
    description: The dbt versions that must load the manifest, such as 1.10 and 2.0, separated by spaces, commas or line breaks. diff takes only one.
  state:
    description: The folder that holds the state manifest, or any source that `manifest-guard fetch` takes. For fetch, it is the source to download.
  base:
    description: For diff, the git ref to compare with, or none. The default is the pull request's base branch.
  strict:
    description: Set this to true to fail on warnings as well as errors.
  fail-on:
    description: For diff, set this to breaking to fail when the change breaks something, or to modified to fail on any change.
  sarif-file:
    description: A path at which to write a SARIF report as well, for upload to code scanning.
  comment:
    description: Set this to true to post the report as a pull-request comment, which later runs update. The job needs write permission for `pull-requests`.
  page:
    description: For diff, set this to true to upload the HTML page and link to it. The page shows your models and columns to everyone who can read the run.
  args:
    description: More options for the command, separated by spaces or line breaks and quoted as in a shell. Variables and globs are not expanded.
  extras:
    description: The extras of manifest-guard to install, such as s3 for a state in S3.

outputs:
  verdict:
    description: The verdict of diff, which is breaks, unproved, changes or same. If diff could not run, it is unproved.
    value: ${{ steps.run.outputs.verdict }}
  build:
    description: After diff, this is false if there is certainly nothing to build, and otherwise true.
    value: ${{ steps.run.outputs.build }}
  args:
    description: The dbt arguments that select the nodes to build, one on each line. Add no selection of your own.
    value: ${{ steps.run.outputs.args }}
  full-refresh:
    description: The unique ids of the models that need a full refresh after the merge, one on each line.
    value: ${{ steps.run.outputs.full-refresh }}
  full-refresh-args:
    description: The dbt arguments that select exactly the models in full-refresh, one on each line.
    value: ${{ steps.run.outputs.full-refresh-args }}
  seed-refresh:
    description: The unique ids of the seeds that need a full refresh after the merge, one on each line.
    value: ${{ steps.run.outputs.seed-refresh }}
  seed-refresh-args:
    description: The dbt arguments that select exactly the seeds in seed-refresh, one on each line.
    value: ${{ steps.run.outputs.seed-refresh-args }}
  refresh-commands:
    description: The dbt commands that do all the refreshes in the right order, one on each line and quoted for a shell.
    value: ${{ steps.run.outputs.refresh-commands }}
  build-twice:
    description: The unique ids of the incremental models to run a second time in CI, to test their is_incremental() code, one on each line.
    value: ${{ steps.run.outputs.build-twice }}
  build-twice-args:
    description: The dbt arguments that select exactly the models in build-twice, one on each line.
    value: ${{ steps.run.outputs.build-twice-args }}
  page-url:
    description: The link to the uploaded HTML page. It is empty if no page was uploaded.
    value: ${{ steps.upload.outputs.artifact-url }}

# Inputs reach each script as variables, never as part of its text.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    # In an environment of its own, so that the job's Python and dbt stay as they are. Later steps of the job reuse it.
    - id: install
      name: Install manifest-guard
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        revision=$(cksum <<< "$GITHUB_ACTION_PATH")
        venv="$RUNNER_TEMP/manifest-guard-${revision%% *}"
        [[ -f $venv/installed ]] || "$PYTHON" -m venv "$venv"
        scripts="$venv/bin"
        [[ -d $scripts ]] || scripts="$venv/Scripts"
        wanted=${EXTRAS//[[:space:]]/}
        if ! grep -qsxF -e "[$wanted]" "$venv/installed"; then
          "$scripts/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH${wanted:+[$wanted]}"
          printf '[]\n[%s]\n' "$wanted" >> "$venv/installed"
        fi
        echo "program=$scripts/manifest-guard" >> "$GITHUB_OUTPUT"

    - id: run
      name: Run manifest-guard
      shell: bash
      env:
        PROGRAM: ${{ steps.install.outputs.program }}
        COMMAND: ${{ inputs.command }}
        MANIFEST: ${{ inputs.manifest }}
        PROJECT_DIR: ${{ inputs.project-dir }}
        ENGINES: ${{ inputs.engines }}
        STATE: ${{ inputs.state }}
        BASE: ${{ inputs.base }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.ref }}
        STRICT: ${{ inputs.strict }}
        FAIL_ON: ${{ inputs.fail-on }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        COMMENT: ${{ inputs.comment }}
        PAGE: ${{ inputs.page }}
        ARGS: ${{ inputs.args }}
      run: |
        set -f
        reports=$(mktemp -d "$RUNNER_TEMP/manifest-guard.XXXXXX")
        script() { "${PROGRAM%/*}/python" -I "$GITHUB_ACTION_PATH/action/$1" "${@:2}"; }
        # However the step ends, later steps get outputs that are safe to use.
        [[ $COMMAND != diff ]] || trap 'script outputs.py "$reports" >> "$GITHUB_OUTPUT"' EXIT

        script arguments.py > "$reports/words"
        more=()
        while IFS= read -r -d '' word; do more+=("$word"); done < "$reports/words"
        [[ $COMMAND != fetch ]] || exec "$PROGRAM" fetch "${more[@]}" -- "$STATE"

        # A relative --state stands for dbt's, which v1 and v2 start from different folders. The input means the one that exists.
        if [[ -n $STATE && $STATE != /* && $STATE != [A-Za-z]:[/\\]* ]]; then
          if [[ -e $STATE && ( -z $PROJECT_DIR || ! -e $PROJECT_DIR/$STATE ) ]]; then
            STATE="$PWD/$STATE"
          elif [[ -n $PROJECT_DIR && ! -e $STATE && -e $PROJECT_DIR/$STATE ]]; then
            STATE="$(cd -- "$PROJECT_DIR" && pwd)/$STATE"
          fi
        fi

        options=(--format=github "--report=text=$reports/report.txt")
        [[ $COMMAND != diff ]] || options+=("--report=args=$reports/args.txt" "--report=json=$reports/diff.json")
        if [[ $COMMAND == diff && " ${more[*]}" != *" --base"* ]]; then
          script base.py > "$reports/base"
          while IFS= read -r -d '' word; do options+=("$word"); done < "$reports/base"
        fi
        [[ $COMMENT != true ]] || options+=("--report=markdown=$reports/report.md")
        # The file's name is the artifact's, which no other step or job of the run may have.
        page="$reports/manifest-guard-${reports##*.}.html"
        [[ $PAGE != true || $COMMAND != diff ]] || options+=("--report=html=$page")
        [[ $STRICT != true ]] || options+=(--strict)
        for engine in ${ENGINES//,/ }; do options+=("--engine=$engine"); done
        status=0
        "$PROGRAM" "$COMMAND" "${options[@]}" "${more[@]}" \
          ${PROJECT_DIR:+"--project-dir=$PROJECT_DIR"} \
          ${STATE:+"--state=$STATE"} \
          ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          ${SARIF_FILE:+"--report=sarif=$SARIF_FILE"} \
          -- ${MANIFEST:+"$MANIFEST"} || status=$?
        [[ ! -f $reports/report.txt ]] || cat "$reports/report.txt"
        [[ ! -f $reports/report.md ]] || echo "markdown=$reports/report.md" >> "$GITHUB_OUTPUT"
        [[ ! -f $page ]] || echo "page=$page" >> "$GITHUB_OUTPUT"
        exit "$status"

    # The page is wanted most when the gate has failed, and a failed upload must not decide the job.
    - id: upload
      name: Upload the page
      if: ${{ !cancelled() && steps.run.outputs.page != '' }}
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        path: ${{ steps.run.outputs.page }}
        archive: false

    - name: Link to the page
      if: ${{ !cancelled() && steps.run.outputs.page != '' }}
      shell: bash
      env:
        URL: ${{ steps.upload.outputs.artifact-url }}
        MARKDOWN: ${{ steps.run.outputs.markdown }}
      run: |
        if [[ -z $URL ]]; then
          echo "::warning title=manifest-guard::The page could not be uploaded, so the report has no link to it."
          exit
        fi
        link="**[Open the page]($URL)** to follow this change through the models and their columns."
        printf '\n%s\n' "$link" >> "$GITHUB_STEP_SUMMARY"
        [[ -n $MARKDOWN ]] || exit 0
        # The comment opens with a heading and one paragraph.
        { head -n 3 "$MARKDOWN"; printf '\n%s\n' "$link"; tail -n +4 "$MARKDOWN"; } > "$MARKDOWN.linked"
        mv "$MARKDOWN.linked" "$MARKDOWN"

    - name: Comment on the pull request
      if: ${{ !cancelled() && steps.run.outputs.markdown != '' && github.event.pull_request.number != '' }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        GH_ENTERPRISE_TOKEN: ${{ github.token }}
        NUMBER: ${{ github.event.pull_request.number }}
        MARKDOWN: ${{ steps.run.outputs.markdown }}
        SUBJECT: ${{ inputs.command }} ${{ inputs.project-dir }} ${{ inputs.manifest }} ${{ inputs.engines }}
      run: |
        export GH_HOST=${GITHUB_SERVER_URL#*://}
        # All workflows comment as one bot, so a hidden mark tells this step's comment from the others.
        sum=$(cksum <<< "$GITHUB_WORKFLOW $GITHUB_JOB $SUBJECT")
        export MARK="<!-- manifest-guard ${sum%% *} -->"
        { printf '%s\n\n' "$MARK"; cat "$MARKDOWN"; } > "$MARKDOWN.body"
        issues="repos/$GITHUB_REPOSITORY/issues"
        ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id'
        if ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours"); then
          request=(--method POST "$issues/$NUMBER/comments")
          [[ -z $ids ]] || request=(--method PATCH "$issues/comments/${ids%%[[:space:]]*}")
          gh api --silent "${request[@]}" --field "body=@$MARKDOWN.body" && exit
        fi
        echo "::warning title=manifest-guard::No comment was posted. It needs gh and pull-requests: write, which a fork's pull request never has. The report is in the job summary."
