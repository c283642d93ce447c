"""Models saved to a file, and their use on new people."""
