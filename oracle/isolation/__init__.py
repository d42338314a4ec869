"""Worker processes, so that a crash or a hang in the target is a finding like any other."""
