"""The ATmega328P bridge through pyserial. Tested against an emulator and simavr only."""
