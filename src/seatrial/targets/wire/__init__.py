"""The formats in which models' servers take a request and give a reply."""
