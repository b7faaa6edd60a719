"""Risk-neutral densities, their calibration to physical densities, the pricing kernel and the moments."""
