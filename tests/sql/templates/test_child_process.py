"""The child process, and the limits that need it, as `diff` shows them."""

import importlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import manifest_guard
from manifest_guard import diff
from manifest_guard.sql.templates import jobs, limits, process, renderer
from tests.support.projects import broken, changed, effects, macro, unchecked, write_project_files, written

PARENT = "select id, amount from @raw"
DROPPED = {"p": "select id from @raw"}
READER = "select {{ 'amo' ~ 'unt' }} from @p"
HUGE = "{{ 'a' * 10 ** 9 }}"


def drop_column(**children):
    return changed({"p": PARENT, **children}, DROPPED)


def run_python(script):
    """Return the words that a script prints in a Python of its own, which must warn of nothing."""
    command = [sys.executable, "-I", "-W", "error::ResourceWarning", "-c"]
    home = str(Path(manifest_guard.__file__).parents[1])
    script = f"import sys; sys.path.insert(0, {home!r}); import manifest_guard\n{script}"
    ended = subprocess.run([*command, script], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout.split()


def test_a_template_that_backtracks_for_ever_is_stopped_and_the_next_is_checked(monkeypatch):
    drop_column(a=READER)  # The child has started, so the short limit has nothing else to wait for.
    ask = process._Child.ask

    def ask_briefly(child, number, facts, job):
        monkeypatch.setattr(process, "MOST_SECONDS", 0.2 if "modules" in job.template else limits.MOST_SECONDS)
        return ask(child, number, facts, job)

    monkeypatch.setattr(process._Child, "ask", ask_briefly)
    outcome = drop_column(a="select {{ modules.re.match('(a+)+b', 'a' * 99) }} from @p", z=READER)
    assert "was stopped" in unchecked(outcome)["a"]
    assert broken(outcome) == [("z", "amount")]


def test_a_template_past_a_counted_limit_is_unchecked_and_the_next_is_checked():
    outcome = drop_column(a=f"select {HUGE} from @p", z=READER)
    assert "makes a value of more than" in unchecked(outcome)["a"]
    assert broken(outcome) == [("z", "amount")]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
def test_the_child_has_limited_memory_and_none_of_our_environment(monkeypatch):
    monkeypatch.setenv("SECRET", "hidden")
    process.end_idle_children()
    drop_column(a=READER)
    folder = Path(f"/proc/{process._idle[-1]._process.pid}")
    assert str(limits.MOST_BYTES) in (folder / "limits").read_text()
    assert b"hidden" not in (folder / "environ").read_bytes()


def test_a_macro_that_is_stopped_three_times_is_not_run_again():
    callers = dict.fromkeys("abcd", "select {{ huge() }} from @p")
    outcome = drop_column(**macro("huge", HUGE), **callers, z=READER)
    assert "had to be stopped in other nodes" in unchecked(outcome)["d"]
    assert broken(outcome) == [("z", "amount")]


def test_no_jinja_is_run_once_stopped_templates_have_taken_too_long(monkeypatch):
    monkeypatch.setattr(renderer, "_MOST_WASTED_SECONDS", -1)
    outcome = drop_column(a=READER, z="select amount from @p")
    assert "too many others had to be stopped" in unchecked(outcome)["a"]
    assert broken(outcome) == [("z", "amount")]


def test_a_template_that_is_too_long_is_not_read():
    assert "too long" in unchecked(drop_column(a=READER + " " * limits.LONGEST_TEMPLATE))["a"]


def test_a_template_may_ask_about_only_so_many_tables_in_turn(monkeypatch):
    child = "select {{ adapter.get_columns_in_relation(ref('p'))[-1].name }} from @p"
    monkeypatch.setattr(renderer, "_MOST_ROUNDS_OF_QUESTIONS", 1)
    assert not unchecked(drop_column(a=child))
    monkeypatch.setattr(renderer, "_MOST_ROUNDS_OF_QUESTIONS", 0)
    assert "too many tables" in unchecked(drop_column(a=child))["a"]


def test_what_a_regular_expression_prints_is_no_answer():
    child = "select {{ modules.re.sub('b' * 2000, '', 'amount', flags=128) }} from @p"
    assert broken(drop_column(a=child)) == [("a", "amount")]


def test_a_child_that_was_killed_is_replaced():
    drop_column(a=READER)
    for child in process._idle:
        child._process.kill()
        child._process.wait()
    assert broken(drop_column(a=READER)) == [("a", "amount")]


def test_a_child_serves_more_projects_than_it_keeps():
    for number in range(jobs.MOST_KEPT_PROJECTS // 2 + 1):
        outcome = drop_column(**macro("name", "amount" if number % 2 else "id"), a="select {{ name() }} from @p")
        assert bool(broken(outcome)) == bool(number % 2)


def test_threads_render_at_once():
    written({"p": PARENT, **dict.fromkeys("abc", READER)}, DROPPED)
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(lambda _: diff("target/manifest.json", state=Path("prod").absolute()), range(3))
        assert [len(broken(outcome)) for outcome in outcomes] == [3, 3, 3]
    process.end_idle_children()


@pytest.mark.parametrize(
    ("holder", "name", "value"),
    [(sys, "executable", ""), (sys, "frozen", True), (process, "_PROGRAM", "import no_such_module")],
)
def test_where_no_child_starts_only_plain_templates_are_checked(holder, name, value, monkeypatch):
    process.end_idle_children()
    monkeypatch.setattr(holder, name, value, raising=False)
    outcome = drop_column(a=READER, z="select amount from @p")
    assert "no process could be started" in unchecked(outcome)["a"]
    assert broken(outcome) == [("z", "amount")]


def test_the_projects_python_is_never_imported(monkeypatch, tmp_path):
    importlib.import_module("yaml")  # The test is of the child. This process must not take the planted file either.
    drop_column(a=READER)  # This process has then imported all that it needs.
    process.end_idle_children()
    marks = f"open({str(tmp_path / 'imported')!r}, 'w').close()"
    names = ("jinja2", "yaml", "sitecustomize", "manifest_guard")
    write_project_files({f"{folder}{name}.py": marks for name in names for folder in ("", "other/")})
    Path("other/dbt_project.yml").touch()
    monkeypatch.setattr(sys, "path", ["", ".", str(tmp_path), str(tmp_path / "other"), *sys.path])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert effects(drop_column(a="select {{ fromyaml('id') }} from @p"))["a"] == "none"
    assert not Path("imported").exists()


def test_only_the_impact_starts_a_child_and_none_is_left_behind():
    written({"p": PARENT, "a": READER}, DROPPED)
    script = """
import atexit
started = []
sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and started.append(arguments))
atexit.register(lambda: print(child._process.returncode is not None))
manifest_guard.check("target/manifest.json")
manifest_guard.diff("target", state="prod", impact=False)
print(len(started), "jinja2" in sys.modules)
manifest_guard.diff("target", state="prod")
print(len(started), "jinja2" in sys.modules)
[child] = sys.modules["manifest_guard.sql.templates.process"]._idle
"""
    assert run_python(script) == ["0", "False", "1", "False", "True"]
