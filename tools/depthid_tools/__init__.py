"""The laptop's side of depthid."""
