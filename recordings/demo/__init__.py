"""The demo's scene and its dry speech."""
