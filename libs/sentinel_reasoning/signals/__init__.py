"""Views of metrics, traces, logs and changes that several detectors share."""
