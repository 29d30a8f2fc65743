# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: 0b17fb22811c
release: 1.5.2
expects:
  rule: gang-deadlock
  pattern: deadlock
  about:
  - gang-b
  within: 1m15s
assumptions:
- 'Of the whole workload: The time of 1 change to a node''s labels, taints or cordon is an estimate.'
configuration:
  partitions:
  - name: default
    queues:
    - name: root
      parent: true
      submitacl: '*'
      queues:
      - name: my-dev
        resources:
          max:
            memory: 2G
            vcore: 2
      - name: web
nodes:
- {name: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n1}}
applications:
- name: gang-a
  queue: root.my-dev
  gang:
    groups:
    - {name: workers, members: 2, size: {cpu: 1, memory: 1G}, selector: {slot: a}}
  pods:
  - {name: default/gang-a-0, size: {cpu: 1, memory: 1G}, group: workers}
  - {name: default/gang-a-1, size: {cpu: 1, memory: 1G}, group: workers}
- name: gang-b
  queue: root.my-dev
  gang:
    groups:
    - {name: workers, members: 2, size: {cpu: 1, memory: 1G}}
  pods:
  - {name: default/gang-b-0, size: {cpu: 1, memory: 1G}, group: workers}
  - {name: default/gang-b-1, size: {cpu: 1, memory: 1G}, group: workers}
- name: warmup
  queue: root.my-dev
  pods:
  - {name: default/warmup, size: {cpu: 1, memory: 1G}}
steps:
- {do: create-pod, pod: default/warmup}
- {do: create-pod, pod: default/gang-a-0, when: after default/warmup runs}
- {do: create-pod, pod: default/gang-a-1}
- {do: create-pod, pod: default/gang-b-0, when: after 2 placeholders of gang-a are asked for}
- {do: create-pod, pod: default/gang-b-1}
- {do: wait, when: after 2 placeholders of gang-b are asked for}
- {do: change-node, node: n1, labels: {kubernetes.io/hostname: n1, slot: a}, when: after 1 placeholder of gang-b runs}
- {do: finish-pod, pod: default/warmup, pause: 1s}
