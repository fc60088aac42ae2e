"""The one schema that stands for several engines."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator

from manifest_guard.engines.schemas import NOTHING, intersect_schemas

KEYS = st.sampled_from("ab")
TYPES = st.sampled_from(["null", "integer", "number", "string", "array", "object"])
VALUES = st.recursive(
    st.sampled_from([None, 0, 3, 1.5, "", "off"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=4,
)
PLAIN = {
    "type": TYPES | st.lists(TYPES, min_size=1, unique=True),
    "pattern": st.sampled_from(["^off$", "^$"]),
    "minimum": st.integers(0, 2),
    "required": st.lists(KEYS, min_size=1, unique=True),
}
SCHEMAS = st.recursive(
    st.just(NOTHING) | st.fixed_dictionaries({}, optional=PLAIN),
    lambda inner: st.fixed_dictionaries(
        {},
        optional=PLAIN
        | {
            "properties": st.dictionaries(KEYS, inner),
            "additionalProperties": inner,
            "items": inner | st.lists(inner, min_size=1, max_size=2),
            "anyOf": st.lists(inner, min_size=1, max_size=2),
        },
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.tuples(SCHEMAS, SCHEMAS, SCHEMAS), st.lists(VALUES, min_size=8, max_size=8))
def test_it_takes_just_what_each_takes(schemas, values):
    joint = Draft4Validator(intersect_schemas(intersect_schemas(*schemas[:2]), schemas[2]))
    for value in values:
        assert joint.is_valid(value) == all(Draft4Validator(schema).is_valid(value) for schema in schemas)
