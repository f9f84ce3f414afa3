"""Detectors for the causes that show in Kubernetes objects."""
