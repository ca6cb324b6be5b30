"""Choosing which receivers a survey deploys, and restoring the traces of the others."""
