"""Speech activity detectors. Each marks the frames to keep."""
