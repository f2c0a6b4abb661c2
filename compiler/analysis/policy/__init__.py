"""What must be true of a rule set. `reader` reads a policy file, and `proof` holds the rules against it."""
