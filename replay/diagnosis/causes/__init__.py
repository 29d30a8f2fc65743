"""Finding the cause of a finding by contrast: what sets the lives that went wrong apart from those that went well."""
