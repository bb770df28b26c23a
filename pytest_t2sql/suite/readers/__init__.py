"""Turn YAML, JSON and CSV text into entries that know their lines."""
