"""OpenCL C kernels. Each family's Python states what its variants need, their arguments and their grid."""
