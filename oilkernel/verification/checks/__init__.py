"""The checks. Each takes a `VerificationContext` and returns a summary, or raises if it fails or is skipped."""
