# The readers' tests.
