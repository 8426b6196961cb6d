"""Go/no-go: see a cue, then press or hold back, to win or to avoid a loss."""
