"""Runs a graph on the device that THEANO_FLAGS names: an NVIDIA card through CUDA, or any OpenCL device."""
