"""From a failure to a finding: minimising it, and experiments that explain it."""
