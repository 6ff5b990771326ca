"""The errors that users see. Each message is one plain sentence that names the cause."""


class TileSamError(Exception):
    """Base of every error that TileSAM raises on purpose."""


class InputError(TileSamError, ValueError):
    """An image, prompt, option or saved file cannot be used."""


class ModelError(TileSamError):
    """A model cannot be found or read, or cannot run on the inputs that it was given."""


class Unsupported(ModelError):
    """A valid model needs something that the OpenCL executor or this device lacks. ONNX Runtime can run it."""


class DeviceError(TileSamError):
    """A device or its driver failed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class Cancelled(TileSamError):
    """Raised by a progress callback to stop the work that called it."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
