"""What may follow `state:`."""

NEW, MODIFIED, DOWNSTREAM = "new", "modified", "modified+"
BODY, CONFIGS, RELATION = "modified.body", "modified.configs", "modified.relation"
DESCRIPTIONS, MACROS, CONTRACT = "modified.persisted_descriptions", "modified.macros", "modified.contract"
SELECTORS = (MODIFIED, NEW, DOWNSTREAM, BODY, CONFIGS, RELATION, DESCRIPTIONS, MACROS, CONTRACT)
