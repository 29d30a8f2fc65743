"""Plays a scenario on real etcd, kube-apiserver and the user's own scheduler, and diagnoses the run."""
