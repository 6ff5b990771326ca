"""Kernels for GPUs: "gpu" variants in standard OpenCL C, and "tensor" variants for NVIDIA's TF32 tensor cores."""
