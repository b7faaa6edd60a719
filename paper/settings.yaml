# The paper's own settings: whatever is written here replaces a default, for every run from this checkout.
# docs/settings.md lists them all. For example:
#
# horizons: [30, 10, 5]
# bootstrap:
#   replications: 10000
format: 1
