"""A video projector or second screen. Tested against an emulator and Xvfb only."""
