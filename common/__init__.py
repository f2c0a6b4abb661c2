"""What the switches, the controller and the commands share: errors, and sockets between them."""
