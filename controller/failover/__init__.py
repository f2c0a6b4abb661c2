"""A pair of firewalls: the active one sends its sessions, and the standby takes over when it falls silent."""
