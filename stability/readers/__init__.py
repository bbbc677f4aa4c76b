"""From users' files and other tools' logs to a study."""
