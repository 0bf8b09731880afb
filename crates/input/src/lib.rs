//! Read YAML and JSON files as people have them, within stated limits.
