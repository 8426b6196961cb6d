"""How well each model accounts for the choices, and which does best."""
