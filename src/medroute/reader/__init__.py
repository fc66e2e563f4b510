"""A transformers base with adapters and a head."""
