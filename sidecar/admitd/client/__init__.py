"""The Python client and toolbox. Import their names from `admitd`."""
