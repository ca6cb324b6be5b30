"""The TI DLPC900 in pattern-on-the-fly mode. Tested against an emulator only."""
