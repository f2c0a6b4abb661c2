"""What `make p4` writes."""
