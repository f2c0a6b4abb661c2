"""The live rules, anchors and tables: changing them atomically, and remembering them across restarts."""
