"""What the window is working on, and the threads that work on it. No widgets here."""
