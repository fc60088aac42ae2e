"""Runs inside a v1 engine's own environment: one dbt command for each line read, without starting dbt again."""

import gc
import json
import os
import sys
from contextlib import suppress

from dbt.cli.main import dbtRunner

with suppress(ImportError):  # dbt's own switch for parsing each built-in macro only once; 1.7 has none
    from dbt_common.tests import enable_test_caching

    enable_test_caching()
gc.freeze()
gc.set_threshold(100_000)
replies = os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
manifest = None
for request in sys.stdin:
    folder, arguments = json.loads(request)
    os.chdir(folder)
    is_parse = arguments[0] == "parse"
    options = ["--quiet", "--log-level-file=none", "--no-partial-parse", *([] if is_parse else ["--no-write-json"])]
    outcome = dbtRunner(manifest=None if is_parse else manifest).invoke([*options, *arguments])
    manifest = outcome.result if is_parse else manifest
    output = str(outcome.exception) if not outcome.success else "" if is_parse else "\n".join(outcome.result)
    print(json.dumps([outcome.success, output]), file=replies, flush=True)
