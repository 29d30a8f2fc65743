"""Why a pod or an application is as it is at some position, and who holds a queue or a node."""
