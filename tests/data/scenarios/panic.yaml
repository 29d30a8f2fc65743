# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: 98f878e86596
release: 1.4.0
expects:
  rule: crash
  pattern: died
  about:
  - spark-pi
  function: objects.(*Application).ReplaceAllocation
  within: 27s
timing:
  placeholder_deletion: 0.408s
assumptions:
- 'Of the whole workload: The time of 2 changes to a node''s labels, taints or cordon is an estimate.'
- 'Of the whole workload: No dump shows the configuration in 1 period between reloads or restarts; a nearby one stands in.'
configuration:
  partitions:
  - name: default
    queues:
    - name: root
      parent: true
      submitacl: '*'
      queues:
      - name: a
        resources:
          max:
            memory: 2G
            vcore: 2
      - name: web
nodes:
- {name: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n1}}
applications:
- name: spark-pi
  queue: root.a
  gang:
    groups:
    - {name: spark-driver, members: 1, size: {cpu: 1, memory: 1G}}
    - {name: spark-executor, members: 1, size: {cpu: 1, memory: 1G}, selector: {pool: exec}}
    timeout: 10m
  pods:
  - {name: spark/pi-driver, size: {cpu: 1, memory: 1G}, group: spark-driver}
steps:
- {do: create-pod, pod: spark/pi-driver}
- {do: wait, when: after 1 placeholder of spark-pi in spark-executor is asked for}
- {do: restart, when: after 1 placeholder of spark-pi in spark-driver runs}
- {do: wait, when: after 1 placeholder of spark-pi in spark-driver is recovered}
- {do: change-node, node: n1, labels: {kubernetes.io/hostname: n1, pool: exec}, when: after 1 placeholder of spark-pi in spark-executor is asked for, patience: 14s}
