"""Predicting throughput, after Beyene, Faloutsos and Madhyastha's SyFi (PAM 2012)."""
