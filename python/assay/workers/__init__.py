"""Runs a subject in other processes. A fault on a GPU leaves its process unable to use that GPU."""
