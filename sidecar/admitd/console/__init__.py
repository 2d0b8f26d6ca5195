"""The web page for people who approve calls, and the small server behind it."""
