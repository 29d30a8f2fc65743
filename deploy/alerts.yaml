# Prometheus rules for `ykreplay record --listen`. A fault is already proven, so those rules do not wait.
groups:
  - name: ykreplay
    rules:
      - alert: YuniKornCapacityLeaked
        expr: ykreplay_leaked{resource="pods", severity="fault"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} pods that no longer exist hold capacity in {{ $labels.queue }}"
          description: "`ykreplay diagnose` on the recorder's database gives the evidence and the remedy."
      - alert: YuniKornFault
        expr: ykreplay_open_findings{severity="fault"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The scheduler breaks the rule {{ $labels.rule }}"
          description: "`ykreplay diagnose` on the recorder's database gives the evidence and the remedy."
      - alert: YuniKornSuspectedFault
        expr: ykreplay_open_findings{severity="warning"} > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "A warning of the rule {{ $labels.rule }} has lasted for 30 minutes"}
      - alert: YuniKornLongWait
        expr: ykreplay_longest_wait_seconds > 3600
        labels: {severity: info}
        annotations: {summary: "A pod in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"}
      - alert: YkreplayCannotReach
        expr: ykreplay_recorder_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The recorder has been without its {{ $labels.target }} for 5 minutes"}
      - alert: YkreplayBehind
        expr: ykreplay_recorder_lag_seconds > 300
        labels: {severity: warning}
        annotations: {summary: "The recorder last caught up {{ $value | humanizeDuration }} ago"}
      - alert: YkreplayLostEvidence
        expr: increase(ykreplay_recorder_lost_records_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Event records left the scheduler's ring before the recorder read them"}
      - alert: YkreplayAbsent
        expr: absent(ykreplay_recorder_lag_seconds)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No recorder is being scraped"}
