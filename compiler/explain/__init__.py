"""What `p4pf compile --explain` says of a compiled image."""
