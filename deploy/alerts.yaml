# Prometheus rules for `ykreplay record --listen`. A fault is proven when it is reported, so its alerts fire at once.
groups:
  - name: ykreplay
    rules:
      - alert: YuniKornCapacityLeaked
        expr: ykreplay_leaked{resource="pods", severity="fault"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} pods that no longer exist hold capacity in {{ $labels.queue }}"
          description: "For the evidence and the remedy, run `kubectl -n yunikorn exec deploy/ykreplay -- ykreplay diagnose`."
      - alert: YuniKornFault
        expr: ykreplay_open_findings{severity="fault"} > 0
        labels: {severity: critical}
        annotations:
          summary: "YuniKorn has a proven fault: {{ $labels.rule }}"
          description: "For the evidence and the remedy, run `kubectl -n yunikorn exec deploy/ykreplay -- ykreplay diagnose`."
      - alert: YuniKornSuspectedFault
        expr: ykreplay_open_findings{severity="warning"} > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "YuniKorn has had a warning for 30 minutes: {{ $labels.rule }}"
          description: "For the evidence, run `kubectl -n yunikorn exec deploy/ykreplay -- ykreplay diagnose`."
      - alert: YuniKornLongWait
        expr: ykreplay_longest_wait_seconds > 3600
        labels: {severity: info}
        annotations:
          summary: "A pod in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"
          description: "For the reason, run `kubectl -n yunikorn exec deploy/ykreplay -- ykreplay pending`."
      - alert: YkreplayCannotReach
        expr: ykreplay_recorder_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The recorder's connection to {{ $labels.target }} has been failing for 5 minutes"
          description: "For the error, run `kubectl -n yunikorn logs deploy/ykreplay`."
      - alert: YkreplayBehind
        expr: ykreplay_recorder_lag_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "The recorder has been behind the scheduler for {{ $value | humanizeDuration }}"
          description: "New faults are reported late. For the cause, run `kubectl -n yunikorn logs deploy/ykreplay`."
      - alert: YkreplayLostEvidence
        expr: increase(ykreplay_recorder_lost_records_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The scheduler dropped event records before the recorder could read them"
          description: "The recording has a gap. Raise YuniKorn's `event.ringBufferCapacity`, or give the recorder more CPU."
      - alert: YkreplayAbsent
        expr: absent(ykreplay_recorder_lag_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Prometheus has had no metrics from the recorder for 10 minutes"
          description: "No other alert of this group can fire. Run `kubectl -n yunikorn describe deploy/ykreplay`."
