"""`p4pf init`: a starter net.toml, from a rule set and from what its machine's /etc says."""
