"""From a value in the manifest back to the characters in the project that set it. Nothing here runs Jinja."""
