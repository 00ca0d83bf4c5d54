"""From a frame to registered faces and their descriptors."""
