"""The modules that such plugins import."""
