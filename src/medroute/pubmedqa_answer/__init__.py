"""Yes, no or maybe, from an abstract."""
