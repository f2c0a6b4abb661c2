"""p4pfctl: pfctl's flags and output, over the control socket."""
