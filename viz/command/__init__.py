"""The `chalkgrad` command and its formula reader."""
