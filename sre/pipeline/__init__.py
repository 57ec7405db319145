"""Settings, systems and the order of the training steps."""
