"""Images, the objects marked on them, saved work, imports and exports. No Qt and no OpenCL."""
