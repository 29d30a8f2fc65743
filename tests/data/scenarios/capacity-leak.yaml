# A ykreplay scenario. Times count from the start, or from what happens to a pod.
# Checksum, by which ykreplay knows not to replace a file that was edited: 3ae92ea6c292
release: 1.5.2
expects:
  rule: allocation-without-pod
  pattern: ended-while-replacing
  about:
  - spark/etl-0-exec
  within: 42s
timing:
  placeholder_deletion: 3.168s
assumptions:
- 'Of the whole workload: No dump or pod list shows 3 pods, taken to have no selector and no priority.'
- 'Of the whole workload: No dump or pod list defines 3 gangs, taken to be soft, with the default timeout.'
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
            memory: 3G
            vcore: 3
      - name: web
nodes:
- {name: n1, capacity: {cpu: 4, memory: 16Gi, ephemeral-storage: 100Gi, pods: 110}, labels: {kubernetes.io/hostname: n1}}
applications:
- name: etl-0
  queue: root.a
  gang:
    groups:
    - {name: executor, members: 1, size: {cpu: 1, memory: 1G}}
  pods:
  - {name: spark/etl-0-exec, size: {cpu: 1, memory: 1G}, group: executor}
steps:
- {do: hold, pod: placeholders of etl-0}
- {do: create-pod, pod: spark/etl-0-exec}
- {do: wait, when: after spark/etl-0-exec is asked for}
- {do: delete-pod, pod: spark/etl-0-exec, when: after 1 placeholder of etl-0 is terminating}
- {do: let-go, pod: placeholders of etl-0, when: after spark/etl-0-exec is forgotten, patience: 10s}
