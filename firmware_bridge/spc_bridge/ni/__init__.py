"""NI-DAQmx devices through nidaqmx. Tested against an emulator only."""
