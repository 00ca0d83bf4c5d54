"""Keypoints and descriptors on any point cloud: rows of x, y, z in metres, as float32."""
