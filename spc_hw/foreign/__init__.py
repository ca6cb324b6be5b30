"""Readings and patterns from other people's rigs. Start at `spc_hw.foreign.decoding`."""
