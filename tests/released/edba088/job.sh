# A user's CI job, run in a dbt project whose manifest dbt 1.10 wrote. $1 is the folder of the sample manifests.
manifest-guard check --project-only --format gitlab >quality.json
echo "the project's files: $?"
grep -q '"critical"' quality.json && echo "reported"

cp -R "$1/clean" prod
manifest-guard diff "$1/renamed" --state prod --fail-on breaking --exclude resource_type:test --skip-unaffected \
  --report args=args.txt --report markdown=comment.md >/dev/null
echo "diff: $?"
test -s comment.md && cat args.txt

manifest-guard diff "$1/clean" --state prod --skip-unaffected --format args >args.txt
grep -qx package:nothing-to-build args.txt && echo "nothing to build"

manifest-guard diff "$1/changed" --state missing --select fct_sales+ --format args 2>/dev/null
echo "with no state: $?"
