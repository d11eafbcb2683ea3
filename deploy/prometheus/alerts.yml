# Critical means that clients are failing, or are about to. Test with: promtool test rules alerts.test.yml

groups:
  - name: skidway-availability
    rules:
      - alert: SkidwayNodeDown
        expr: up{job=~"skidway.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      # With every node down there is no count to sum, so `up` stands in.
      - alert: SkidwayNoController
        expr: |
          group by (job) (up{job=~"skidway.*"})
          unless on (job) kafka_controller_kafkacontroller_activecontrollercount > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no controller, so no leader can move."

      - alert: SkidwayOfflinePartitions
        expr: max by (job) (kafka_controller_kafkacontroller_offlinepartitionscount{job=~"skidway.*"}) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have no leader."

      # This and the next are summed over the cluster, so that a change of leader does not restart the wait.
      - alert: SkidwayUnderMinimumPartitions
        expr: sum by (job) (kafka_server_replicamanager_underminisrpartitioncount{job=~"skidway.*"}) > 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} are under min.insync.replicas, and refuse writes with acks=all."

      - alert: SkidwayUnderReplicatedPartitions
        expr: sum by (job) (kafka_server_replicamanager_underreplicatedpartitions{job=~"skidway.*"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have a replica out of sync."

  - name: skidway-resources
    rules:
      - alert: SkidwayLogDirectoryOffline
        expr: skidway_log_dir_online{job=~"skidway.*"} == 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has failed."

      - alert: SkidwayDamageUnrepaired
        expr: skidway_damaged_replicas{job=~"skidway.*"} > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} replicas on {{ $labels.instance }} have damaged records. Its log names them."

      - alert: SkidwayDiskFilling
        expr: skidway_log_dir_free_bytes{job=~"skidway.*"} / skidway_log_dir_size_bytes <= 0.3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."

      - alert: SkidwayDiskAlmostFull
        expr: skidway_log_dir_free_bytes{job=~"skidway.*"} / skidway_log_dir_size_bytes <= 0.1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."

      - alert: SkidwayCertificateExpiring
        expr: (skidway_certificate_expiry_timestamp_seconds{job=~"skidway.*"} - time()) / 86400 < 14
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of {{ $labels.listener }} on {{ $labels.instance }} has {{ printf "%.0f" $value }} days left.'

  - name: skidway-tiering
    rules:
      - alert: SkidwayStoreDown
        expr: skidway_tiering_store_up{job=~"skidway.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the object store, so old records cannot be read and its disks are filling."

      - alert: SkidwayStoreSlow
        expr: skidway_tiering_probe_seconds{job=~"skidway.*"} > 2 and skidway_tiering_store_up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The object store takes {{ $value | humanizeDuration }} to answer {{ $labels.instance }}."

      # A store may answer probes and still refuse uploads, or take them too slowly. A backlog that
      # shrinks is left alone. One that stands still counts, since a quiet topic seldom adds to it.
      - alert: SkidwayUploadsBehind
        expr: |
          sum by (job, topic) (kafka_server_brokertopicmetrics_remotecopylagbytes{job=~"skidway.*"}) > 0
          unless
          sum by (job, topic) (kafka_server_brokertopicmetrics_remotecopylagbytes)
          < sum by (job, topic) (kafka_server_brokertopicmetrics_remotecopylagbytes offset 10m)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize1024 }}B of {{ $labels.topic }} waits for the object store, and that is not falling."

      # 80% of the limit.
      - alert: SkidwayRemoteSegmentsNearLimit
        expr: max by (job) (skidway_tiering_segments{job=~"skidway.*"}) >= 400000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The cluster has {{ $value }} remote segments, and at 500000 all uploads stop."

  - name: skidway-clients
    rules:
      - alert: SkidwayProduceSlow
        expr: skidway_produce_latency_seconds{job=~"skidway.*", quantile="0.99"} > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Produce has a p99 of {{ $value | humanizeDuration }} on {{ $labels.instance }}. skidway_request_stage_seconds names the stage."

      - alert: SkidwayFetchSlow
        expr: skidway_fetch_latency_seconds{job=~"skidway.*", quantile="0.99"} > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Fetch has a p99 of {{ $value | humanizeDuration }} on {{ $labels.instance }}. skidway_request_stage_seconds names the stage."

      # No count of records suits both a busy topic and a quiet one, so the lag must also be more
      # than the group got through in the last five minutes.
      - alert: SkidwayConsumerLag
        expr: |
          sum by (job, consumergroup, topic) (kafka_consumergroup_lag{job=~"skidway.*"}) > 1000
          > sum by (job, consumergroup, topic) (delta(kafka_consumergroup_current_offset[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.consumergroup }} is {{ printf "%.0f" $value }} records behind on {{ $labels.topic }}.'
