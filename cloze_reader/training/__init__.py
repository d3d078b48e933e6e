"""A training run: its settings, its checkpoints, fine-tuning and resuming."""
