"""Upkeep of a vault and of the installation: lint, doctor, deletion, scheduled work and set-up."""
