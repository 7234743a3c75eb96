"""From blocks of audio to what the estimators read."""
