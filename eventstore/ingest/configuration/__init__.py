"""The queue configuration: finding it in a text, decoding it as the scheduler does, and writing it back."""

from ykreplay.eventstore.ingest.configuration.finding import find_configuration, read_configuration
from ykreplay.eventstore.ingest.configuration.keys import decode_configuration, to_document, write_configuration

__all__ = ["decode_configuration", "find_configuration", "read_configuration", "to_document", "write_configuration"]
