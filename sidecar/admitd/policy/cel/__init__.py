"""CEL, with the guards that keep it from judging a wrong value or running for long."""
