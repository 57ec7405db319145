"""Speaker recognition, from audio to calibrated scores."""
