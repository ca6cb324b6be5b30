"""Adapting a finished decoder to what a rig really measures."""
