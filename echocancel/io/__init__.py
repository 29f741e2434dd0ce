"""Audio files, session folders and safe output."""
