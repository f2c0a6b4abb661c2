"""What a rule set does, worked out offline: for one packet, or for all of them at once.

`journey` follows one packet through the reference evaluator. `symbolic` follows every packet, with sets of
packets as binary decision diagrams. `policy`, `compare`, `lint` and `optimize` are built on the two.
"""
