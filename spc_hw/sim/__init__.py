"""The simulator: a scene, optics and electronics behind the ordinary device interfaces."""
