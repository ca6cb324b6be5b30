"""From devices to frames of raw readings, for each way of keeping them in step."""
