"""Renders a node's Jinja as `dbt compile` would, from its manifest alone, and says what could not be known.

A template is rendered by Jinja2's sandbox, in a child process. These files run in the caller's process, and do not
import Jinja2:

    renderer.py     The entry point. It sends a job to the child, and answers what the child asks.
    rendering.py    What comes back: each SQL text that the template can give, and notes on them.
    jobs.py         What the child is told, which is all that a template can reach.
    plain.py        The templates that only name their parents, which need no child.
    process.py      Starts, reuses and ends the child.
    alignment.py    Lays compiled SQL beside a rendering.

These run in the child. The first explore a template and give it dbt's names:

    worker.py       Reads jobs, and enforces the limits that need a process.
    exploring.py    Renders a template once for each choice of the conditions that are not known.
    context.py      The names that dbt gives a template: the macros, `ref` and `source`, and those of the next files.
    settings.py     `var`, `env_var`, `target` and `flags`.
    entries.py      `model`, `config` and `graph`.
    warehouse.py    `adapter` and `api`: relations, columns and queries.
    functions.py    `modules`, `fromjson` and the other functions that need nothing of the project.
    stand_ins.py    SQL for the few macros whose columns do not depend on what they ask the warehouse.

The others run Jinja on values that may be unknown:

    sandbox.py      Jinja2's sandbox: it compiles a template, and routes each operation to the files below.
    filters.py      Filters and tests.
    members.py      Attributes, items and methods.
    opaque.py       Replaces a loop or a macro call that cannot be followed by a placeholder.
    outlines.py     What can be said of a piece of template without running it.
    syntax.py       dbt's own tags, and the rewriting of Jinja2's tree that makes unknown values noticed.
    conditions.py   Comparisons, truth and tests of type.
    operations.py   Carries out any other operation if what it looks into is known.
    growth.py       How large the result of an operation may be.
    passes.py       The state of one pass through a template.
    limits.py       The bounds on steps and sizes.
    values.py       `Unknown`, and the objects that a template may hold.

One rule runs through them. A value that is not known is an `Unknown`, whose text is a placeholder. It can be stored,
passed and written. Any other operation on it gives another `Unknown`, and a condition on it takes both branches.
"""
