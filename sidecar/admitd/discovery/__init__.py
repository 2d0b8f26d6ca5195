"""What a caller sees of the registry: catalogs, provider formats and search."""
