apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skidway.name" . }}
  labels: {{- include "skidway.labels" . | nindent 4 }}
data:
  {{- range until (int .Values.replicas) }}
  {{ include "skidway.name" $ }}-{{ . }}.toml: |
    {{- include "skidway.settings" (list $ .) | trim | nindent 4 }}
  {{- end }}
