"""Drivers for real devices, and their emulators. Each was tested against its emulator only."""
