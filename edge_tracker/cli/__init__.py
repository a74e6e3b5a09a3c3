"""The `edge-track` command."""
