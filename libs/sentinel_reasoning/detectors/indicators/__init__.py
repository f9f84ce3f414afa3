"""Causes that show in the indicators of queues, caches, playback and regions."""
