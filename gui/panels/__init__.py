"""The bars and lists around the canvas."""
