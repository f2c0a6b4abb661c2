"""Starting switches, and Mininet labs built from net.toml."""
