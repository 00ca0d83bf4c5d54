"""The checks of `depthid doctor`."""
