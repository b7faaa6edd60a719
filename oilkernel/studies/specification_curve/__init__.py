"""The specification curve: the returns' effects on the moments under every combination of several choices."""
