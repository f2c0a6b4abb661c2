"""Rules that follow a user's login: authpf's job. The controller decides; `p4pf auth` only asks and waits."""
