"""Where blocks of audio come from and go."""
