"""What differs between two registries."""
