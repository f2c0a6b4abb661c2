"""Runs captures through the pipeline and the controller, offline and on their own clock."""
