"""Early accept, after IPFWD: under load, some packets between named interfaces skip the rules."""
