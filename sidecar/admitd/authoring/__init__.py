"""Registry files, and the tools that people use on them."""
