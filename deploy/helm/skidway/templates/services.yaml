# Gives each pod its name. No pod is ready until the voters have found each other, so the names cannot wait for that.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "skidway.name" . }}-nodes
  labels: {{- include "skidway.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "skidway.selector" . | nindent 4 }}
  ports:
    - {name: client, port: 9092}
    - {name: controller, port: 9093}
    - {name: internal, port: 9094}
    - {name: http, port: 9404}
---
# Where clients start: any pod that is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "skidway.name" . }}
  labels: {{- include "skidway.labels" . | nindent 4 }}
spec:
  selector: {{- include "skidway.selector" . | nindent 4 }}
  ports:
    - {name: client, port: 9092}
