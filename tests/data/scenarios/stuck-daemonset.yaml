# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: b8a6ed13e604
release: 1.5.2
expects:
  rule: starved-ask
  pattern: behind-reservation
  about:
  - ipmi/ipmi-n2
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
- {name: n2, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n2}}
foreign_pods:
- {name: storage/ceph-osd, size: {cpu: 3500m, memory: 1Gi}, node: n1}
applications:
- name: yunikorn-csi-autogen
  queue: root.a
  pods:
  - {name: csi/csi-node-n1, size: {cpu: 1, memory: 1Gi}, required_node: n1, affinity: [[{key: metadata.name, operator: In, values: [n1]}]]}
- name: yunikorn-ipmi-autogen
  queue: root.a
  pods:
  - {name: ipmi/ipmi-n1, size: {cpu: 10m, memory: 32Mi}, required_node: n1, affinity: [[{key: metadata.name, operator: In, values: [n1]}]]}
  - {name: ipmi/ipmi-n2, size: {cpu: 10m, memory: 32Mi}, required_node: n2, affinity: [[{key: metadata.name, operator: In, values: [n2]}]]}
steps:
- {do: create-pod, pod: storage/ceph-osd}
- {do: create-pod, pod: csi/csi-node-n1}
- {do: create-pod, pod: ipmi/ipmi-n1, when: after csi/csi-node-n1 reserves a node, patience: 12s}
- {do: create-pod, pod: ipmi/ipmi-n2, when: after ipmi/ipmi-n1 is asked for}
