"""Choice of device, self-check, worker process and fallbacks."""

WORKER_FLAG = "--tilesam-worker"
