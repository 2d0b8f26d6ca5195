"""What every layer agrees on: types, limits, errors, strict JSON and digests."""
