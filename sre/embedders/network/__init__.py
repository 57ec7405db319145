"""Networks as embedders: ours, and pretrained ones."""
