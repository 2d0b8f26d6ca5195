"""Guards agents whose code cannot be changed."""
