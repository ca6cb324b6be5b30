"""Procedures that measure a rig, through the public device interfaces alone."""
