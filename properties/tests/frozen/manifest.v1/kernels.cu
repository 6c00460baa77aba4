// The manifests beside this are read, and never run.
