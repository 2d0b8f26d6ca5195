"""Code generated from proto/admitd/v1 by `make generate`."""
