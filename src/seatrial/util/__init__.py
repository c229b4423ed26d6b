"""Small tools that know nothing of suites: files, git, digests and phrases."""
