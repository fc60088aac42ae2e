"""From a Jinja template to SQL, by substitution. Nothing is run: what the text does not settle is a placeholder."""
