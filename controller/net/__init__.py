"""What the controller does with packets, other than sessions: neighbors, fragments, replies and the log."""
