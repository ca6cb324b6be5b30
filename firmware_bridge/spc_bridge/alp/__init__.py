"""ViALUX ALP controllers through ALP4lib. Tested against an emulator only."""
