"""The p4pf command, a module per subcommand."""
