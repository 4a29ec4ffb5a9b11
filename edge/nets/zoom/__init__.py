"""The network that enlarges."""
