"""The rule model. Import it from `p4pf.compiler.rules`."""
