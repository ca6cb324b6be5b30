"""Learning patterns and decoders with torch. Start at `spc_training.trainer.train`."""
