"""One module per screen. A view returns the variables of the template of the same name."""
