"""The control room: its pages, its sessions and its live events."""
