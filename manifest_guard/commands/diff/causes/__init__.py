"""Why a field differs: an edit, the environment or the engine, with the cause and what ends it."""
