"""The rules applied to every packet at once. A set of packets is a binary decision diagram."""
