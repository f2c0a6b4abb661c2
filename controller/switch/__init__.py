"""The controller's side of a switch: P4Runtime, and the commands, punts and polls that travel over it."""
