"""What a reader is built from: its inputs and compiled functions, the losses and the optimisers."""
