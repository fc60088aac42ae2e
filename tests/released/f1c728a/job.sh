# A user's CI job, run in a dbt project whose manifest dbt 1.10 wrote. $1 is the folder of the sample manifests.
manifest-guard check --engine 1.10 --engine 2.0 --report sarif=guard.sarif --report junit=guard.xml >/dev/null
echo "check: $?"
grep -q '"config-type"' guard.sarif && grep -q '<failure' guard.xml && echo "reported"

manifest-guard repair target/manifest.json --engine 2.0 -o repaired/manifest.json >/dev/null &&
  manifest-guard compat prod=repaired dev="$1/v2" >/dev/null
echo "repair and compat: $?"

manifest-guard fix >/dev/null
echo "fix: $?"
grep -o "static_analysis: 'off'" dbt_project.yml

DBT_STATE=missing manifest-guard flags --engine 2.0 -- build --defer >/dev/null
echo "flags: $?"

echo dbt build --select $(manifest-guard diff "$1/changed" --state "$1/clean" --format selector)
