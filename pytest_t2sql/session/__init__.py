"""Everything that knows pytest: collection, items, workers and gates."""
