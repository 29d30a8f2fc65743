# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: c28130a53f56
release: 1.5.2
expects:
  rule: ledger-mismatch
  pattern: recovered-off-node
  about:
  - default/train-0
  within: 20s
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
- {name: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, nvidia.com/gpu: 1, pods: 110}, labels: {kubernetes.io/hostname: n1}}
applications:
- name: train
  queue: root.a
  pods:
  - {name: default/train-0, size: {cpu: 1, memory: 1Gi, nvidia.com/gpu: 1}}
steps:
- {do: create-pod, pod: default/train-0}
- {do: stop, when: after default/train-0 runs}
- {do: change-node, node: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}}
- {do: start}
- {do: change-node, node: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, nvidia.com/gpu: 1, pods: 110}, when: after default/train-0 is recovered}
- {do: finish-pod, pod: default/train-0, pause: 1s}
