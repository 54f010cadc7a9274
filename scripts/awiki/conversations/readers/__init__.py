"""One reader module for each host's conversation format. `registry` lists them."""
