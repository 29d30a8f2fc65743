"""From the objects of YuniKorn and Kubernetes to observations and events, whatever format held them."""
