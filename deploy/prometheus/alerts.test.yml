# Each case has a series that must fire beside ones that must not. Samples are a minute apart.

rule_files: [alerts.yml]
evaluation_interval: 30s

tests:
  - name: a node is down only if it stays so
    interval: 1m
    input_series:
      - { series: 'up{job="skidway", instance="dead"}', values: 1 0 0 0 }
      - { series: 'up{job="skidway", instance="restarted"}', values: 1 0 1 0 }
      - { series: 'up{job="other", instance="dead"}', values: 0 0 0 0 }
    alert_rule_test:
      - { alertname: SkidwayNodeDown, eval_time: 2m }
      - alertname: SkidwayNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: dead }
            exp_annotations: { summary: dead does not answer scrapes. }

  - name: a cluster has no controller if no node says that it is one, or none answers
    interval: 1m
    input_series:
      - { series: 'up{job="skidway", instance="a"}', values: 1x3 }
      - { series: 'up{job="skidway-split", instance="a"}', values: 1x3 }
      - { series: 'up{job="skidway-dead", instance="a"}', values: 1 0 0 }
      - { series: 'kafka_controller_kafkacontroller_activecontrollercount{job="skidway", instance="a"}', values: 1 0 0 }
      - { series: 'kafka_controller_kafkacontroller_activecontrollercount{job="skidway", instance="b"}', values: 0 1 1 }
      - { series: 'kafka_controller_kafkacontroller_activecontrollercount{job="skidway-split", instance="a"}', values: 1 0 0 }
      - { series: 'kafka_controller_kafkacontroller_activecontrollercount{job="skidway-dead", instance="a"}', values: 1 stale }
    alert_rule_test:
      - { alertname: SkidwayNoController, eval_time: 1m }
      - alertname: SkidwayNoController
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway-dead }
            exp_annotations: { summary: "skidway-dead has no controller, so no leader can move." }
          - exp_labels: { severity: critical, job: skidway-split }
            exp_annotations: { summary: "skidway-split has no controller, so no leader can move." }

  - name: partitions in trouble are counted over the cluster, whoever leads them
    interval: 1m
    input_series:
      - { series: 'kafka_server_replicamanager_underreplicatedpartitions{job="skidway", instance="a"}', values: 0 5 0 2 0 }
      - { series: 'kafka_server_replicamanager_underreplicatedpartitions{job="skidway", instance="b"}', values: 0 0 5 3 0 }
      - { series: 'kafka_server_replicamanager_underreplicatedpartitions{job="kafka", instance="c"}', values: 9x4 }
      - { series: 'kafka_server_replicamanager_underminisrpartitioncount{job="skidway", instance="a"}', values: 0 2 2 0 }
      - { series: 'kafka_server_replicamanager_underminisrpartitioncount{job="skidway", instance="b"}', values: 0 1 1 0 }
      - { series: 'kafka_controller_kafkacontroller_offlinepartitionscount{job="skidway", instance="a"}', values: 0 4 4 0 }
      - { series: 'kafka_controller_kafkacontroller_offlinepartitionscount{job="skidway", instance="b"}', values: 0x3 }
    alert_rule_test:
      - { alertname: SkidwayUnderReplicatedPartitions, eval_time: 2m }
      - alertname: SkidwayUnderReplicatedPartitions
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway }
            exp_annotations: { summary: 5 partitions of skidway have a replica out of sync. }
      - { alertname: SkidwayUnderReplicatedPartitions, eval_time: 4m }
      - { alertname: SkidwayUnderMinimumPartitions, eval_time: 1m }
      - alertname: SkidwayUnderMinimumPartitions
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway }
            exp_annotations:
              summary: 3 partitions of skidway are under min.insync.replicas, and refuse writes with acks=all.
      - { alertname: SkidwayUnderMinimumPartitions, eval_time: 3m }
      - { alertname: SkidwayOfflinePartitions, eval_time: 1m }
      - alertname: SkidwayOfflinePartitions
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway }
            exp_annotations: { summary: 4 partitions of skidway have no leader. }
      - { alertname: SkidwayOfflinePartitions, eval_time: 3m }

  - name: a failed directory fires at once
    interval: 1m
    input_series:
      - { series: 'skidway_log_dir_online{job="skidway", instance="a", dir="/one"}', values: 1 0 }
      - { series: 'skidway_log_dir_online{job="skidway", instance="a", dir="/two"}', values: 1 1 }
    alert_rule_test:
      - { alertname: SkidwayLogDirectoryOffline, eval_time: 0m }
      - alertname: SkidwayLogDirectoryOffline
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway, instance: a, dir: /one }
            exp_annotations: { summary: /one on a has failed. }

  - name: damage fires only if no repair ends it
    interval: 1m
    input_series:
      - { series: 'skidway_damaged_replicas{job="skidway", instance="a"}', values: 2x11 }
      - { series: 'skidway_damaged_replicas{job="skidway", instance="b"}', values: 1 1 0x9 }
    alert_rule_test:
      - { alertname: SkidwayDamageUnrepaired, eval_time: 9m }
      - alertname: SkidwayDamageUnrepaired
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway, instance: a }
            exp_annotations: { summary: 2 replicas on a have damaged records. Its log names them. }

  - name: a disk warns at 70% and is critical at 90%
    interval: 1m
    input_series:
      - { series: 'skidway_log_dir_size_bytes{job="skidway", instance="a", dir="/one"}', values: 100x8 }
      - { series: 'skidway_log_dir_free_bytes{job="skidway", instance="a", dir="/one"}', values: 30x4 11 11 10 10 }
      - { series: 'skidway_log_dir_size_bytes{job="skidway", instance="a", dir="/two"}', values: 100x8 }
      - { series: 'skidway_log_dir_free_bytes{job="skidway", instance="a", dir="/two"}', values: 31x8 }
    alert_rule_test:
      - { alertname: SkidwayDiskFilling, eval_time: 4m }
      - alertname: SkidwayDiskFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: a, dir: /one }
            exp_annotations: { summary: /one on a has 11% of its disk left. }
      - { alertname: SkidwayDiskAlmostFull, eval_time: 7m }
      - alertname: SkidwayDiskAlmostFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway, instance: a, dir: /one }
            exp_annotations: { summary: /one on a has 10% of its disk left. }

  # The clock starts at 0, and 14 days are 1,209,600 seconds.
  - name: a certificate warns 14 days ahead, until it is renewed
    interval: 1m
    input_series:
      - { series: 'skidway_certificate_expiry_timestamp_seconds{job="skidway", instance="a", listener="SSL"}', values: 1209660x2 7776000 }
    alert_rule_test:
      - { alertname: SkidwayCertificateExpiring, eval_time: 1m }
      - alertname: SkidwayCertificateExpiring
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: a, listener: SSL }
            exp_annotations: { summary: The certificate of SSL on a has 14 days left. }
      - { alertname: SkidwayCertificateExpiring, eval_time: 3m }

  - name: only a p99 that stays high is slow
    interval: 1m
    input_series:
      - { series: 'skidway_produce_latency_seconds{job="skidway", instance="slow", quantile="0.99"}', values: 0.3x10 }
      - { series: 'skidway_produce_latency_seconds{job="skidway", instance="spiky", quantile="0.99"}', values: 2x4 0.2 2x4 }
      - { series: 'skidway_produce_latency_seconds{job="skidway", instance="spiky", quantile="1"}', values: 2x10 }
      - { series: 'skidway_produce_latency_seconds{job="skidway", instance="idle", quantile="0.99"}', values: NaN NaN NaN NaN NaN NaN NaN }
      - { series: 'skidway_fetch_latency_seconds{job="skidway", instance="slow", quantile="0.99"}', values: 0.4x10 }
      - { series: 'skidway_fetch_latency_seconds{job="skidway", instance="spiky", quantile="0.99"}', values: 0.2x10 }
      - { series: 'skidway_fetch_latency_seconds{job="skidway", instance="spiky", quantile="1"}', values: 2x10 }
    alert_rule_test:
      - { alertname: SkidwayProduceSlow, eval_time: 9m }
      - alertname: SkidwayProduceSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: slow, quantile: "0.99" }
            exp_annotations:
              summary: Produce has a p99 of 300ms on slow. skidway_request_stage_seconds names the stage.
      - { alertname: SkidwayFetchSlow, eval_time: 9m }
      - alertname: SkidwayFetchSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: slow, quantile: "0.99" }
            exp_annotations:
              summary: Fetch has a p99 of 400ms on slow. skidway_request_stage_seconds names the stage.

  - name: lag fires for a group that is stuck or slow, and not for one that is busy or nearly done
    interval: 1m
    input_series:
      - { series: 'kafka_consumergroup_lag{job="skidway", consumergroup="stuck", topic="t", partition="0"}', values: 600x15 }
      - { series: 'kafka_consumergroup_lag{job="skidway", consumergroup="stuck", topic="t", partition="1"}', values: 600x15 }
      - { series: 'kafka_consumergroup_current_offset{job="skidway", consumergroup="stuck", topic="t", partition="0"}', values: 7x15 }
      - { series: 'kafka_consumergroup_current_offset{job="skidway", consumergroup="stuck", topic="t", partition="1"}', values: 7x15 }
      - { series: 'kafka_consumergroup_lag{job="skidway", consumergroup="slow", topic="t", partition="0"}', values: 2000000x15 }
      - { series: 'kafka_consumergroup_current_offset{job="skidway", consumergroup="slow", topic="t", partition="0"}', values: 0+300000x15 }
      - { series: 'kafka_consumergroup_lag{job="skidway", consumergroup="busy", topic="t", partition="0"}', values: 2000000x15 }
      - { series: 'kafka_consumergroup_current_offset{job="skidway", consumergroup="busy", topic="t", partition="0"}', values: 0+500000x15 }
      - { series: 'kafka_consumergroup_lag{job="skidway", consumergroup="done", topic="t", partition="0"}', values: 1x15 }
      - { series: 'kafka_consumergroup_current_offset{job="skidway", consumergroup="done", topic="t", partition="0"}', values: 7x15 }
    alert_rule_test:
      - { alertname: SkidwayConsumerLag, eval_time: 10m }
      - alertname: SkidwayConsumerLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, consumergroup: slow, topic: t }
            exp_annotations: { summary: slow is 2000000 records behind on t. }
          - exp_labels: { severity: warning, job: skidway, consumergroup: stuck, topic: t }
            exp_annotations: { summary: stuck is 1200 records behind on t. }

  - name: a store is down or slow only if it stays so, and is never both
    interval: 1m
    input_series:
      - { series: 'skidway_tiering_store_up{job="skidway", instance="cut-off"}', values: 0x11 }
      - { series: 'skidway_tiering_probe_seconds{job="skidway", instance="cut-off"}', values: 30x11 }
      - { series: 'skidway_tiering_store_up{job="skidway", instance="slow"}', values: 1x11 }
      - { series: 'skidway_tiering_probe_seconds{job="skidway", instance="slow"}', values: 5x11 }
      - { series: 'skidway_tiering_store_up{job="skidway", instance="well"}', values: 1 0 1x9 }
      - { series: 'skidway_tiering_probe_seconds{job="skidway", instance="well"}', values: 0.1 30 0.1x9 }
    alert_rule_test:
      - { alertname: SkidwayStoreDown, eval_time: 1m }
      - alertname: SkidwayStoreDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: skidway, instance: cut-off }
            exp_annotations:
              summary: cut-off cannot reach the object store, so old records cannot be read and its disks are filling.
      - alertname: SkidwayStoreSlow
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, instance: slow }
            exp_annotations: { summary: The object store takes 5s to answer slow. }

  - name: uploads are behind while their backlog grows or stands, and not while it shrinks or comes and goes
    interval: 1m
    input_series:
      - { series: 'kafka_server_brokertopicmetrics_remotecopylagbytes{job="skidway", topic="stuck"}', values: 0+1048576x40 }
      - { series: 'kafka_server_brokertopicmetrics_remotecopylagbytes{job="skidway", topic="quiet"}', values: 0x4 1024x24 2048x10 }
      - { series: 'kafka_server_brokertopicmetrics_remotecopylagbytes{job="skidway", topic="old"}', values: 9000-100x40 }
      - { series: 'kafka_server_brokertopicmetrics_remotecopylagbytes{job="skidway", topic="well"}', values: 0x20 900 0x18 900 }
      - { series: 'kafka_server_brokertopicmetrics_remotecopylagbytes{job="skidway", topic="idle"}', values: 0x40 }
    alert_rule_test:
      - { alertname: SkidwayUploadsBehind, eval_time: 30m }
      - alertname: SkidwayUploadsBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway, topic: stuck }
            exp_annotations: { summary: "40MiB of stuck waits for the object store, and that is not falling." }
          - exp_labels: { severity: warning, job: skidway, topic: quiet }
            exp_annotations: { summary: "2kiB of quiet waits for the object store, and that is not falling." }

  - name: a cluster nears its limit of remote segments once, however many nodes say so
    interval: 1m
    input_series:
      - { series: 'skidway_tiering_segments{job="skidway", instance="a"}', values: 399999x9 400000x10 }
      - { series: 'skidway_tiering_segments{job="skidway", instance="b"}', values: 399999x9 400000x10 }
    alert_rule_test:
      - { alertname: SkidwayRemoteSegmentsNearLimit, eval_time: 14m }
      - alertname: SkidwayRemoteSegmentsNearLimit
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: skidway }
            exp_annotations: { summary: "The cluster has 400000 remote segments, and at 500000 all uploads stop." }
