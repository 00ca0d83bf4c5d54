"""The classes of the Python interface, which users take from `depthid` itself."""
