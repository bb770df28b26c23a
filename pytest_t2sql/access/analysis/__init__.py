"""The analyser behind `needs`: it resolves every name in a statement as the engine would."""
