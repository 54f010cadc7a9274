"""`awiki doctor`: diagnostic checks of the vault, the machine and the hosts."""
