# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: bf50e7073d38
release: 1.5.2
expects:
  rule: occupied-mismatch
  pattern: adopted-uncounted
  about:
  - n2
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
- {name: n2, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n2}}
foreign_pods:
- {name: kube-system/log-agent, size: {cpu: 600m, memory: 912Mi}, node: n2}
steps:
- {do: create-pod, pod: kube-system/log-agent}
- {do: add-node, node: n2, pause: 1s}
- {do: delete-pod, pod: kube-system/log-agent, pause: 1s}
