"""The P4Runtime side of the engine."""
