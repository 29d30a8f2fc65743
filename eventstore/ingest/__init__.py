"""Readers. Each layer keeps file and line: open, unwrap, split into records, name as events."""
