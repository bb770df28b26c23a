"""The parts of `roles_from_grants`."""
