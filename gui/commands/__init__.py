"""What the menus do: each module asks the user what it must, then hands the work to the state."""
