"""A running camera: acquisition, recording, decoding and a view, side by side."""
