"""The constrained projections of Shah, Kotwal and Rajwade, for block after block."""
