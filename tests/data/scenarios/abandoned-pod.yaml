# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: 7056bdd06c35
release: 1.5.2
expects:
  rule: pod-without-ask
  pattern: bind-failed
  about:
  - default/batch-1
  within: 1m15s
configuration:
  partitions:
  - name: default
    queues:
    - name: root
      parent: true
      submitacl: '*'
      queues:
      - name: a
      - name: web
nodes:
- {name: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n1}}
applications:
- name: batch
  queue: root.a
  pods:
  - {name: default/batch-1, size: {cpu: 1, memory: 1Gi}}
steps:
- {do: fail-call, call: bind, pod: default/batch-1}
- {do: create-pod, pod: default/batch-1}
