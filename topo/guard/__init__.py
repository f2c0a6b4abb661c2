"""Takes each of a host's devices through the switch, in both directions, as they come and go."""
