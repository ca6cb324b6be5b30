"""Decoders: measurements in, pictures or logits out."""
