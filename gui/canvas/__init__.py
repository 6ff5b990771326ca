"""The picture: what is in view, the layers painted over the photo, and the tools that the pointer holds."""
