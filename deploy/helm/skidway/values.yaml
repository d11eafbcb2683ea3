# No image is published. Build deploy/Dockerfile, and push it where the cluster can pull it.
image:
  repository: skidway
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Pod N is node N. Change this through Helm, since each pod has a settings file of its own, and
# drain the last node before lowering it.
replicas: 3
# The first this many pods also vote. Choose it when you install.
voters: 3

# Any of Skidway's settings, for every node. They win over the chart's own.
settings: {}
#  log.retention.hours: 72

# A Secret of KAFKA_* variables, for settings that hold passwords. They win over `settings`.
settingsSecret: ""

tls:
  # With a Secret here every Kafka and controller listener uses TLS, and nodes show each other their
  # certificates. Without ACLs, anyone with one from this authority can act as a node.
  # It must be valid for *.NAME-nodes.NAMESPACE.svc.DOMAIN, and for the names that clients start from.
  secret: ""
  # Its entry with the PKCS#8 key and the certificates, and its entry with the authority.
  keystore: tls-combined.pem
  truststore: ca.crt

storage:
  size: 100Gi
  # By default, the cluster's. It must give ext4 or XFS.
  className: ""

# A node runs a core for each whole CPU of its limit, and takes up to half of the memory limit for
# its caches. With the kubelet's static CPU policy, equal requests and limits give it its own CPUs.
resources:
  requests: {cpu: 2, memory: 2Gi}
  limits: {cpu: 2, memory: 2Gi}

# The runtimes' default profile blocks io_uring. Copy deploy/seccomp.json to
# /var/lib/kubelet/seccomp/skidway.json on each machine.
seccompProfile:
  type: Localhost
  localhostProfile: skidway.json

antiAffinity:
  # If false, two pods may share a machine when there is no other.
  required: true
  topologyKey: kubernetes.io/hostname

clusterDomain: cluster.local
nodeSelector: {}
tolerations: []
podAnnotations: {}
