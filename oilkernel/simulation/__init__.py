"""A simulated option market with known parameters, pricing kernel and moments."""
