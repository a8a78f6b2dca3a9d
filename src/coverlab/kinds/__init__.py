"""One package for each kind of result. Each has a module `kind` with a subclass of `Kind`."""
