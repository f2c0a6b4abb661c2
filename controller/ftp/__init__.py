"""An FTP proxy for the firewall's own host. It uses nothing of the controller but the public `Client`."""
