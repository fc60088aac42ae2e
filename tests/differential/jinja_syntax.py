"""Generated templates, sound and spoiled, for the syntax check that dbt 1.12 runs on another version's state.

python -m tests.differential.jinja_syntax --cases 20000 --seed 1
"""

import argparse
import random
import sys

from manifest_guard.engines.learning.real_dbt import start_dbt
from manifest_guard.engines.loading.jinja_syntax import find_faulty_line
from manifest_guard.engines.loading.plain_jinja import is_plainly_sound
from scripts.real_dbt import executable
from tests.support.samples import SALES, sample

CALL = "{{ config(tags=['a']) }}"
# In each form, E stands for an expression and T for a template.
_ATOMS = ["a", "b_1", "1", "0", "2.5", "'x'", '"}}"', r"'it\'s'", "none", "true", "[ ]", "( )", "{ }"]
_EXPRESSIONS = [
    *("E + E", "E ~ E", "E == E", "E ** E", "E % E", "- E", "not E", "E and E", "E or E", "E in E", "E not in E"),
    *("E if E", "E if E else E", "E is defined", "E is not none", "E is divisibleby ( E )", "E | f", "E | f ( E )"),
    *("( E )", "( E , E )", "[ E , E ]", "[ E , ]", "{ E : E }", "{ E : E , }", "E . b", "E [ E ]", "E [ E : ]"),
    *("f ( )", "f ( E , k = E )", "f ( k = E , )", "f ( E , ** E )", "f ( * E )"),
]
_TEMPLATES = [
    *("select 1", "T T", "T \n T", "{{ E }}", "{{- E -}}", "{# E #}", "{% raw %} {{ {% endraw %}", "{% do E %}"),
    *("{% if E %} T {% endif %}", "{%- if E -%} T {% elif E %} T {% else %} T {%+ endif %}", "{% set a = E %}"),
    *("{% for a , b in E %} T {% break %} {% else %} T {% endfor %}", "{% for a in E if E %} T {% endfor %}"),
    *("{% set a %} T {% endset %}", "{% set a . b = E %}", "{% call f ( E ) %} T {% endcall %}"),
]
_RARE_TEMPLATES = [
    "{% macro m ( a : Dict [ str , List [ ] ] , b : int = E ) %} T {% endmacro %}",
    "{% test t ( a , b = E ) %} T {% endtest %}",
    "{% docs d %} T {% enddocs %}",
    "{% materialization m , default , adapter = 'x' , supported_languages = E %} T {% endmaterialization %}",
    "{% snapshot s %} T {% endsnapshot %}",
    "{% with a = E %} T {% endwith %}",
    "{% filter upper %} T {% endfilter %}",
]
_STRAYS = [*"'\"{}()[],:=.|-+%#*!\\é", "01", "1e3", r"'C:\users'", r"'\x41'", "{{", "}}", "{%", "%}", "{#", "#}"]
_STRAYS += ["if", "else", "in", "is", "not", "and", "none", "a", "endif", "endfor", "raw", "{% else %}", "{% endif %}"]


def generated(seed):
    """Return a template that starts with a `config()` call. Two in three have a word added, lost or replaced."""
    dice = random.Random(seed)
    words = _expanded("T", dice, 4)
    for _ in range(dice.randint(0, 2)):
        position = dice.randint(0, len(words))
        words[position : position + dice.randint(0, 1)] = dice.sample(_STRAYS, dice.randint(0, 1))
    return CALL + "".join(word + dice.choices([" ", ""], [6, 1])[0] for word in words)


def _expanded(word, dice, depth):
    if word == "E":
        forms = _EXPRESSIONS if depth > 0 and dice.random() < 0.6 else _ATOMS
    elif word == "T":
        forms = dice.choices([_TEMPLATES, _RARE_TEMPLATES], [9, 1])[0] if depth > 2 else ["x"]
    else:
        return [word]
    return [each for part in dice.choice(forms).split(" ") for each in _expanded(part, dice, depth - 1)]


def disagreements(templates):
    """Return those that the real 1.12 and this tool judge differently, and how many the engine refuses."""
    manifest = sample("v2")
    for section, entries in manifest.items():
        if section != "metadata" and isinstance(entries, dict):
            manifest[section] = {key: entry for key, entry in entries.items() if (section, key) == ("nodes", SALES)}
    wrong, refused = [], 0
    with start_dbt(executable("1.12")) as real:
        for template in templates:
            manifest["nodes"][SALES]["raw_code"] = template
            loads = real.find_refusals([manifest]) == [None]
            refused += not loads
            if loads != (is_plainly_sound(template) or find_faulty_line(template) is None):
                wrong.append(template)
    return wrong, refused


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    wrong, refused = disagreements(generated(f"{options.seed}/{number}") for number in range(options.cases))
    print(*map(repr, wrong), sep="\n")
    print(f"1.12 refuses {refused} of {options.cases} templates; {len(wrong)} verdicts differ")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
