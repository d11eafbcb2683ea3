{{/* Short enough for the suffixes that a StatefulSet adds. */}}
{{- define "skidway.name" -}}
{{- ternary .Release.Name (printf "%s-skidway" .Release.Name) (contains "skidway" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "skidway.selector" -}}
app.kubernetes.io/name: skidway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "skidway.labels" -}}
{{ include "skidway.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root and a node's id. */}}
{{- define "skidway.host" -}}
{{- $root := first . -}}
{{- $name := include "skidway.name" $root -}}
{{ $name }}-{{ last . }}.{{ $name }}-nodes.{{ $root.Release.Namespace }}.svc.{{ $root.Values.clusterDomain }}
{{- end -}}

{{/* One node's settings, as TOML. Takes the root and the node's id. */}}
{{- define "skidway.settings" -}}
{{- $root := first . -}}
{{- $id := last . -}}
{{- $values := $root.Values -}}
{{- $count := int $values.voters -}}
{{- if or (lt $count 1) (gt $count (int $values.replicas)) -}}
  {{- fail "voters must be from 1 to replicas" -}}
{{- end -}}
{{- $voters := list -}}
{{- range until $count -}}
  {{- $voters = append $voters (printf "%d@%s:9093" . (include "skidway.host" (list $root .))) -}}
{{- end -}}
{{- $host := include "skidway.host" . -}}
{{- $votes := lt $id $count -}}
{{- $protocol := ternary "PLAINTEXT" "SSL" (empty $values.tls.secret) -}}
{{- $settings := dict
  "node.id" $id
  "process.roles" (ternary "broker,controller" "broker" $votes)
  "listeners" (print "CLIENT://:9092,INTERNAL://:9094" (ternary ",CONTROLLER://:9093" "" $votes))
  "advertised.listeners" (printf "CLIENT://%[1]s:9092,INTERNAL://%[1]s:9094" $host)
  "listener.security.protocol.map" (printf "CLIENT:%[1]s,INTERNAL:%[1]s,CONTROLLER:%[1]s" $protocol)
  "inter.broker.listener.name" "INTERNAL"
  "controller.listener.names" "CONTROLLER"
  "controller.quorum.voters" (join "," $voters)
  "log.dirs" "/var/lib/skidway/data"
  "skidway.http.listener" ":9404"
  "default.replication.factor" (min 3 $values.replicas)
  "min.insync.replicas" (ternary 1 2 (lt (int $values.replicas) 3))
-}}
{{- if $values.tls.secret -}}
  {{- $settings = merge $settings (dict
    "ssl.keystore.type" "PEM"
    "ssl.keystore.location" (print "/etc/skidway-tls/" $values.tls.keystore)
    "ssl.truststore.type" "PEM"
    "ssl.truststore.location" (print "/etc/skidway-tls/" $values.tls.truststore)
    "listener.name.internal.ssl.client.auth" "required"
  ) -}}
  {{- if $votes -}}
    {{- $_ := set $settings "listener.name.controller.ssl.client.auth" "required" -}}
  {{- end -}}
{{- end -}}
{{- range $key, $value := $values.settings -}}
  {{- if kindIs "map" $value -}}
    {{- fail (printf "settings.%s is a map; write each name whole, and with --set escape its dots" $key) -}}
  {{- end -}}
  {{- $_ := set $settings $key $value -}}
{{- end -}}
{{- /* JSON's strings, numbers and lists are also TOML's. */ -}}
{{- range $key, $value := $settings }}
{{ toJson $key }} = {{ toJson $value }}
{{- end -}}
{{- end -}}
