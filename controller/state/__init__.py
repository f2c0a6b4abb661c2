"""Sessions: their slots in the switch, their translations, limits and lifetimes."""
